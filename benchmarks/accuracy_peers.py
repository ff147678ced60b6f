"""The peers of the accuracy benchmark. Each takes raw rows, on one thread."""

import lightgbm
import numpy as np
import pandas as pd
from accuracy_protocol import DataSet
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC


class EarlyStoppedLightGBM:
    """Rate 0.05 and L2 1; the rounds are chosen by three-fold early stopping, then refitted."""

    def fit(self, rows: pd.DataFrame, labels: np.ndarray) -> "EarlyStoppedLightGBM":
        self.classes_, truth = np.unique(labels, return_inverse=True)
        strings = rows.select_dtypes(exclude=["number", "bool"])
        self.levels = {name: sorted(strings[name].dropna().unique()) for name in strings}
        settings = {"learning_rate": 0.05, "lambda_l2": 1, "num_threads": 1, "verbose": -1}
        if len(self.classes_) == 2:
            settings |= {"objective": "binary"}
        else:
            settings |= {"objective": "multiclass", "num_class": len(self.classes_)}
        categories = [rows.columns.get_loc(name) for name in self.levels]
        data = lightgbm.Dataset(
            self._coded(rows), truth, categorical_feature=categories, free_raw_data=False
        )
        stop = lightgbm.early_stopping(30, verbose=False)
        losses = lightgbm.cv(settings, data, 2000, nfold=3, callbacks=[stop])
        self.booster = lightgbm.train(settings, data, len(next(iter(losses.values()))))
        return self

    def predict_proba(self, rows: pd.DataFrame) -> np.ndarray:
        answers = self.booster.predict(self._coded(rows))
        return answers if answers.ndim == 2 else np.column_stack([1 - answers, answers])

    def _coded(self, rows: pd.DataFrame) -> np.ndarray:
        # LightGBM reads the code -1 as missing.
        codes = {name: pd.Index(seen).get_indexer(rows[name]) for name, seen in self.levels.items()}
        return rows.assign(**codes).to_numpy(dtype=float)


def _encoded(data: DataSet, words: object, model: object, dense: bool = False) -> Pipeline:
    """Standardised numbers, one-hot categories and vectorised text, then the model."""
    numbers = list(data.rows.select_dtypes(["number", "bool"]))
    categories = [name for name in data.rows if name not in numbers + data.text_columns]
    blank = FunctionTransformer(lambda strings: strings.fillna(""))
    scaled = make_pipeline(SimpleImputer(), StandardScaler())
    one_hot = make_pipeline(blank, OneHotEncoder(handle_unknown="ignore"))
    columns = [("numbers", scaled, numbers), ("categories", one_hot, categories)]
    columns += [(name, make_pipeline(blank, words), name) for name in data.text_columns]
    return make_pipeline(ColumnTransformer(columns, sparse_threshold=0 if dense else 0.3), model)


def _bigrams() -> TfidfVectorizer:
    return TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)


def _logistic(data: DataSet) -> Pipeline:
    return _encoded(data, TfidfVectorizer(), LogisticRegression(max_iter=1000))


PEERS = {
    "tables": {
        "GaussianNB": lambda data: _encoded(data, None, GaussianNB(), dense=True),
        "logistic regression": _logistic,
        "LightGBM": lambda data: EarlyStoppedLightGBM(),
    },
    "text": {
        "MultinomialNB": lambda data: _encoded(data, CountVectorizer(), MultinomialNB()),
        "logistic regression": _logistic,
        "LinearSVC": lambda data: _encoded(data, _bigrams(), LinearSVC()),
    },
    "mixed": {"logistic regression": _logistic},
}
