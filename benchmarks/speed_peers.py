"""The tuned model beside LinearSVC and LightGBM, one row beside river, and meaning."""

import json
import os
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_protocol import data_sets, splits
from few_labels import intents
from lightgbm import LGBMClassifier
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


def _spread(work: str, peer: str, ratios: dict[str, float]) -> None:
    worst = min(ratios, key=ratios.get)
    figures = f"median {np.median([*ratios.values()]):.2f}x, worst {ratios[worst]:.2f}x ({worst})"
    print(f"{work:34}{peer:34}{figures}")


def _one_by_one(predict: Callable, texts: pd.Series) -> float:
    """The seconds for each of 200 new texts, after 200 others."""
    for text in texts[:200]:
        predict(text)
    return timed(lambda: [predict(text) for text in texts[200:400]]) / 200


def tuned_text(folder: Path) -> None:
    ours = TunedNaiveBayes(n_jobs=1)
    svm = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())
    ones = lambda text: ours.predict_proba_one({"text": text}), lambda text: svm.predict([text])
    ratios = {work: {} for work in ("fit", "first predict", "predict again", "one text")}
    for data in data_sets(folder, "text"):
        train, test, labels, truth = next(splits(data))
        train, test, found = train["text"].fillna(""), test["text"].fillna(""), []
        for model, one in zip((ours, svm), ones, strict=True):
            fit, predict = partial(model.fit, train, labels), partial(model.predict, test)
            found.append([timed(fit), timed(predict), best(predict, 0.5)])
            found[-1][0] = min(found[-1][0], timed(fit))
            found[-1].append(_one_by_one(one, test))
            require(model.score(test, truth) > 0.7, f"a model of {data.name} is poor")
        for work, mine, theirs in zip(ratios, *found, strict=True):
            ratios[work][data.name] = theirs / mine
            compare(f"{data.name}, {work}", mine, "TF-IDF with bigrams + LinearSVC", theirs)
    for work, own in ratios.items():
        _spread(f"tuned {work}", "TF-IDF with bigrams + LinearSVC", own)


def tuned_tables(folder: Path) -> None:
    ratios, peer = {}, "LightGBM at its defaults"
    for data in data_sets(folder, "tables"):
        train, _, labels, _ = next(splits(data))
        coded = train.astype(
            dict.fromkeys(train.select_dtypes(exclude=["number", "bool"]), "category")
        )
        coded.columns = [f"c{at}" for at in range(coded.shape[1])]
        ours = best(partial(TunedNaiveBayes(n_jobs=1).fit, train, labels), 1)
        theirs = best(partial(LGBMClassifier(n_jobs=1, verbose=-1).fit, coded, labels), 1)
        compare(data.name, ours, peer, theirs)
        ratios[data.name] = theirs / ours
    _spread("tuned fit", peer, ratios)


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
