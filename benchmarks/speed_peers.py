"""One row beside a pipeline and river, tuned text beside LinearSVC and fastText, and meaning."""

import json
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import fasttext
import numpy as np
import pandas as pd
from accuracy_protocol import data_sets, splits
from few_labels import intents
from river import feature_extraction, naive_bayes
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits
from timing import ONE_THREAD, best, compare, require, timed

from deciban import NaiveBayes, TunedNaiveBayes
from deciban.encoders import encoder as memory

NUMBERS = ["Age", "Positive Feedback Count"]
CATEGORIES = ["Division Name", "Department Name", "Class Name"]


class RiverMixed:
    """River has no model of mixed columns, so this adds its normal and multinomial scores."""

    def __init__(self, rows: list[dict], labels: list[str]) -> None:
        self.words = feature_extraction.BagOfWords(on="Title")
        self.normal, self.counts = naive_bayes.GaussianNB(), naive_bayes.MultinomialNB()
        for row, label in zip(rows, labels, strict=True):
            self.normal.learn_one({name: row[name] for name in NUMBERS}, label)
            self.counts.learn_one(self.tokens(row), label)

    def tokens(self, row: dict) -> dict:
        return dict(self.words.transform_one(row)) | {(c, row[c]): 1 for c in CATEGORIES}

    def predict_proba_one(self, row: dict) -> dict:
        normal = self.normal.joint_log_likelihood({name: row[name] for name in NUMBERS})
        counts = self.counts.predict_proba_one(self.tokens(row))
        odds = {c: p * np.exp(normal[c]) / self.normal.p_class(c) for c, p in counts.items()}
        return {c: share / sum(odds.values()) for c, share in odds.items()}


def one_row(folder: Path) -> None:
    frame = pd.read_csv(folder / "mixed" / "clothing_reviews.csv.gz").dropna()
    X, y = frame[[*NUMBERS, *CATEGORIES, "Title"]], frame["Recommended IND"].tolist()
    rows = X.to_dict("records")
    columns = make_column_transformer(
        (SimpleImputer(), NUMBERS), (OneHotEncoder(), CATEGORIES), (CountVectorizer(), "Title")
    )
    pipeline = make_pipeline(columns, MultinomialNB()).fit(X, y)

    def piped(row: dict) -> dict:
        return dict(
            zip(pipeline.classes_, pipeline.predict_proba(pd.DataFrame([row]))[0], strict=True)
        )

    def seconds(predict: object, n: int) -> float:
        answers = [max(found, key=found.get) for found in map(predict, rows[:n])]
        require(np.mean(np.array(answers) == y[:n]) > 0.8, "a model of one row is poor")
        return best(lambda: [predict(row) for row in rows[:n]]) / n

    peers = {
        "scikit-learn pipeline": seconds(piped, 200),
        "river": seconds(RiverMixed(rows, y).predict_proba_one, 2000),
    }
    models = {"textbook": NaiveBayes(), "tuned": TunedNaiveBayes()}
    for name, model in (models | {"no characters": TunedNaiveBayes(characters=False)}).items():
        ours = seconds(model.fit(X, y).predict_proba_one, 2000)
        for peer, theirs in peers.items():
            compare(f"one mixed row, {name}", ours, peer, theirs)


class FastText:
    """With bigrams, and enough epochs to be accurate."""

    @staticmethod
    def _lines(texts: pd.Series) -> list[str]:
        spaced = texts.str.lower().str.replace(r"([^\w\s])", r" \1 ", regex=True)
        return [" ".join(text.split()) for text in spaced]

    def fit(self, texts: pd.Series, labels: np.ndarray) -> None:
        self.classes, codes = np.unique(labels, return_inverse=True)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            file.writelines(map("__label__{} {}\n".format, codes, self._lines(texts)))
            file.flush()
            options = {"wordNgrams": 2, "epoch": 25, "lr": 0.5, "thread": 1, "verbose": 0}
            self.model = fasttext.train_supervised(file.name, **options)

    def predict(self, texts: pd.Series) -> np.ndarray:
        tops = self.model.predict(self._lines(texts))[0]
        return self.classes[[int(top[0].removeprefix("__label__")) for top in tops]]


def tuned_text(folder: Path) -> None:
    svm = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())
    models = {
        "tuned": TunedNaiveBayes(n_jobs=1),
        "TF-IDF with bigrams + LinearSVC": svm,
        "fastText": FastText(),
    }
    results = {name: [] for name in models}
    for data in data_sets(folder, "text"):
        train, test, train_labels, test_labels = next(splits(data))
        train, test = train["text"].fillna(""), test["text"].fillna("")
        models["tuned"].fit(train, train_labels).predict(test)  # Loads the kernels.
        for name, model in models.items():
            fit = timed(partial(model.fit, train, train_labels))
            accuracy = np.mean(model.predict(test) == test_labels)
            results[name].append((fit, best(partial(model.predict, test), 0.5), accuracy))
        print(data.name, *(f"{r[-1][0]:.2f} s, {r[-1][1]:.3f} s;" for r in results.values()))
    ours = np.array(results.pop("tuned"))
    for name, theirs in results.items():
        ratios = np.median(theirs / ours, axis=0)
        for at, work in enumerate(["fit", "predict"]):
            remark = f"median set {ratios[at]:.2f}x"
            times = ours[:, at].sum(), name, sum(row[at] for row in theirs)
            compare(f"tuned {work}, the 10 text sets", *times, remark)
        print(f"Accuracy: {ours[:, 2].mean():.3f} against {np.mean(theirs, axis=0)[2]:.3f}")


def meaning(folder: Path) -> None:
    """From raw text to answers on BANKING77, with the same encoder and every core."""
    if not (python := os.environ.get("PEER_PYTHON")):
        print("meaning: skipped. Set PEER_PYTHON to a Python that has sentence-transformers.")
        return
    parts = intents(folder, "banking77")
    train, test = ([parts[n][c].tolist() for c in ("text", "label")] for n in ("train_10", "test"))
    model, peer = TunedNaiveBayes(meaning=True), "sentence-transformers + logistic"
    memory.RESTING_BYTES = 0  # Or a second run would find its texts already encoded.
    with threadpool_limits(os.cpu_count()):
        fit, predict = best(partial(model.fit, *train)), best(partial(model.predict, test[0]))
    command = [python, Path(__file__).with_name("speed_meaning_peer.py")]
    env = {name: value for name, value in os.environ.items() if name not in ONE_THREAD}
    theirs = json.loads(
        subprocess.check_output(command, input=json.dumps([train, test]), env=env, text=True)
    )
    compare("meaning: fit on 770 texts", fit, peer, theirs[0])
    remark = f"accuracy {model.score(*test):.3f} against {theirs[2]:.3f}"
    compare("meaning: predict 3,080 texts", predict, peer, theirs[1], remark)
