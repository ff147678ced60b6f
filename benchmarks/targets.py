"""Tags, grades and amounts, beside scikit-learn's linear models and LightGBM.

python benchmarks/targets.py DATA [tags] [meaning] [medical] [ratings] [amounts] [memory]

Times are CPU seconds. `meaning` encodes 48,837 texts, which takes minutes.
"""

import resource
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import deciban
from deciban import NaiveBayesRegressor, NaiveBayesTagger

#: A table, a numeric column of it to predict, and the columns to leave out.
AMOUNTS = [
    ("penguins", "body_mass_g", []),
    ("german_credit", "credit_amount", []),
    ("telco_churn", "MonthlyCharges", ["customerID", "TotalCharges"]),
    ("adult", "age", []),
    ("adult", "hours-per-week", []),
    ("bank_marketing", "age", []),
    ("heart", "thalach", []),
    ("titanic", "age", ["name", "ticket", "cabin", "boat", "body", "home.dest"]),
]


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def say_f1(name, truth, given, seconds):
    from sklearn.metrics import f1_score

    macro, micro = (f1_score(truth, given, average=x, zero_division=0) for x in ("macro", "micro"))
    print(f"  {name:32} macro F1 {macro:.3f}  micro F1 {micro:.3f}  {seconds:6.1f} s", flush=True)


def tfidf():
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)


def logistic_per_tag(x, y, n_held):
    """A model for each tag, with the threshold of best F1 on the last rows, which it never saw."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import precision_recall_curve

    fitted = []
    for own in y.T:
        if own[:-n_held].min() == own[:-n_held].max():
            fitted.append(None)
            continue
        model = LogisticRegression(C=4, solver="liblinear").fit(x[:-n_held], own[:-n_held])
        held = model.predict_proba(x[-n_held:])[:, 1]
        precision, recall, cuts = precision_recall_curve(own[-n_held:], held)
        f1 = (2 * precision * recall / (precision + recall + 1e-12))[:-1]
        fitted.append((model, cuts[f1.argmax()] if f1.any() else 0.5))
    return lambda new: np.column_stack(
        [x[0].predict_proba(new)[:, 1] >= x[1] if x else np.zeros(new.shape[0]) for x in fitted]
    )


def emotions(data):
    rows = pd.read_csv(data / "multilabel/go_emotions.csv.gz", keep_default_na=False)
    train, test = (rows[rows.split == x].drop(columns="split") for x in ("train", "test"))
    matrix = rows.emotions.str.get_dummies("|")
    return train, test, matrix.loc[train.index].to_numpy(), matrix.loc[test.index].to_numpy()


def tags(data):
    train, test, y, truth = emotions(data)
    print(f"GoEmotions: {len(train):,} rows to train on, and {len(test):,} to test")
    NaiveBayesTagger().fit(train[:3000], "emotions")  # Loads the compiled kernels.
    model, seconds = timed(NaiveBayesTagger(n_jobs=1).fit, train, "emotions")
    say_f1("deciban", truth, model.predict(test), seconds)
    p = model.predict_proba(test).ravel()
    bands = (p * 10).astype(int)
    gaps = np.abs(np.bincount(bands, p - truth.ravel()))
    print(f"  calibration error where p is 0.1 or more: {gaps[1:].sum() / (bands > 0).sum():.3f}")
    words = tfidf()
    peer, seconds = timed(lambda: logistic_per_tag(words.fit_transform(train.text), y, 5000))
    say_f1("TF-IDF + logistic regression", truth, peer(words.transform(test.text)), seconds)


def meaning(data, encoder=True):
    train, test, _, truth = emotions(data)
    model, seconds = timed(NaiveBayesTagger(meaning=encoder).fit, train, "emotions")
    say_f1("deciban, with meaning", truth, model.predict(test), seconds)


def medical(data):
    from sklearn.model_selection import KFold

    rows = deciban.read(data / "raw/medical-test.arff").to_arrow().to_pandas().astype(int)
    y = rows.filter(like="Class-")
    x = rows.drop(columns=y.columns)
    print(f"medical: {len(x)} rows, {x.shape[1]:,} columns and {y.shape[1]} tags, in 3 folds")
    given, seconds = np.zeros((2, *y.shape)), np.zeros(2)
    for train, test in KFold(3, shuffle=True, random_state=0).split(x):
        model, ours = timed(NaiveBayesTagger().fit, x.iloc[train], y.iloc[train])
        cells, marks = x.to_numpy(), y.to_numpy()
        peer, theirs = timed(logistic_per_tag, cells[train], marks[train], len(train) // 5)
        given[:, test], seconds = (
            (model.predict(x.iloc[test]), peer(cells[test])),
            seconds + np.array([ours, theirs]),
        )
    for name, own, spent in zip(["deciban", "logistic regression"], given, seconds, strict=True):
        say_f1(name, y.to_numpy(), own, spent)


def ratings(data):
    from sklearn.linear_model import Ridge
    from sklearn.metrics import root_mean_squared_error as rmse
    from sklearn.model_selection import train_test_split

    rows = pd.read_csv(data / "mixed/clothing_reviews.csv.gz")
    texts = (rows["Title"].fillna("") + " " + rows["Review Text"].fillna("")).to_frame("text")
    train, test, y, truth = train_test_split(texts, rows["Rating"], test_size=0.3, random_state=0)
    model, seconds = timed(NaiveBayesRegressor(n_jobs=1).fit, train, y)
    print(
        f"Ratings from text: deciban RMSE {rmse(truth, model.predict(test)):.3f}, {seconds:.1f} s"
    )
    words = tfidf()
    x, new = words.fit_transform(train.text), words.transform(test.text)
    for alpha in (0.3, 1, 3):
        found = Ridge(alpha).fit(x, y).predict(new)
        errors = f"{rmse(truth, found):.3f}, or {rmse(truth, found.clip(1, 5)):.3f} when clipped"
        print(f"  TF-IDF + ridge, alpha {alpha}: RMSE {errors}", flush=True)


def tables(data):
    from sklearn.datasets import load_diabetes

    yield "diabetes", *load_diabetes(return_X_y=True, as_frame=True)
    for name, target, dropped in AMOUNTS:
        rows = pd.read_csv(data / f"tables/{name}.csv.gz").dropna(subset=target)
        rows = rows.sample(min(len(rows), 20_000), random_state=0)
        yield f"{name}: {target}", rows.drop(columns=[target, *dropped]), rows[target]


def peers(train, test, y):
    from lightgbm import LGBMRegressor
    from sklearn.linear_model import RidgeCV

    both, n = pd.concat([train, test]), len(train)
    words = dict.fromkeys(both.select_dtypes(exclude="number"), "category")
    coded = both.astype(words).set_axis([f"c{i}" for i in range(both.shape[1])], axis=1)
    boosted = LGBMRegressor(verbose=-1, n_jobs=1).fit(coded[:n], y).predict(coded[n:])
    x = pd.get_dummies(coded, dummy_na=True, dtype=float)
    numbers = coded.select_dtypes("number").columns
    x[numbers] = ((x[numbers] - x[numbers][:n].mean()) / x[numbers][:n].std()).fillna(0)
    return RidgeCV(np.logspace(-2, 3, 11)).fit(x[:n], y).predict(x[n:]), boosted


def amounts(data):
    from sklearn.metrics import r2_score
    from sklearn.model_selection import train_test_split

    print(f"{'R² on':32} deciban   ridge LightGBM  80% interval")
    found = []
    for name, x, target in tables(data):
        runs = []
        for seed in range(3 if len(x) < 2000 else 1):
            train, test, y, truth = train_test_split(x, target, test_size=0.3, random_state=seed)
            model = NaiveBayesRegressor(n_jobs=1).fit(train, y)
            low, high = model.predict_quantiles(test, [0.1, 0.9]).T
            scores = [r2_score(truth, p) for p in (model.predict(test), *peers(train, test, y))]
            runs.append([*scores, ((low <= truth) & (truth <= high)).mean()])
        found.append(np.mean(runs, axis=0))
        print(f"{name:32}", *(f"{v:7.3f}" for v in found[-1]), flush=True)
    print(f"{'mean':32}", *(f"{v:7.3f}" for v in np.mean(found, axis=0)))


def memory(data):
    """Made-up texts of 40 words from 30,000, with 3 of 500 tags each. Run it by itself."""
    random, n_rows = np.random.default_rng(0), 50_000
    popularity = 1 / np.arange(10, 510)
    given = random.choice(500, (n_rows, 3), p=popularity / popularity.sum())
    telling = random.integers(30_000, size=(500, 20))[
        given.repeat(3, 1), random.integers(20, size=(n_rows, 9))
    ]
    words = random.permuted(np.hstack([random.zipf(1.2, (n_rows, 31)) % 30_000, telling]), axis=1)
    letters = random.integers(97, 123, (30_000, 8), np.uint8)
    spelling = [bytes(x[: 3 + at % 6]).decode() for at, x in enumerate(letters)]
    texts = [" ".join(spelling[word] for word in row) for row in words.tolist()]
    model, seconds = timed(NaiveBayesTagger().fit, texts, [[f"t{x}" for x in r] for r in given])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{len(model.classes_)} tags on {n_rows:,} texts: {peak:.2f} GB at most, {seconds:.0f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[2:] or ["memory", "tags", "medical", "ratings", "amounts"]:
        globals()[part](Path(sys.argv[1]))
