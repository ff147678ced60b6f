"""The textbook model beside scikit-learn's, on data in memory."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from timing import ONE_THREAD, best, compare, require, timed

from deciban import NaiveBayes


@dataclass
class Contest:
    X: Any
    y: Any
    ours: Any
    peer_name: str
    peer: Any
    # The tokenisers differ on a few characters, so texts need only nearly always agree.
    agreement: float = 1.0


def corpus(folder: Path) -> tuple[list[str], np.ndarray]:
    """Every text in the data folder, labelled by its newsgroup or else by its data set."""
    texts, labels = [], []
    for entry in json.loads((folder / "index.json").read_text())["datasets"]:
        for column in entry["text_columns"] if entry["kind"] in ("text", "mixed") else ():
            rows = pd.read_csv(folder / entry["path"], keep_default_na=False, dtype=str)
            texts += rows[column].tolist()
            by_group = entry["name"] == "newsgroups20"
            labels += rows[entry["target"]].tolist() if by_group else [entry["name"]] * len(rows)
    require(sum(map(len, texts)) > 50e6, "the folder has under 50 MB of text")
    return texts, np.unique(labels, return_inverse=True)[1]


def text(folder: Path, ngrams: int = 1) -> Contest:
    words = CountVectorizer(token_pattern=r"\w+", ngram_range=(1, ngrams))
    ours, peer = NaiveBayes(ngrams=ngrams, n_jobs=1), make_pipeline(words, MultinomialNB())
    return Contest(*corpus(folder), ours, "CountVectorizer + MultinomialNB", peer, 0.999)


def documents(folder: Path) -> Contest:
    """Only the long texts: those of a thousand characters or more."""
    contest = text(folder)
    long = np.flatnonzero([len(text) >= 1000 for text in contest.X])
    return replace(contest, X=[contest.X[i] for i in long], y=contest.y[long])


def numbers(folder: Path, container: Callable = np.asarray) -> Contest:
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 2_000_000)
    X = rng.standard_normal((len(y), 50))
    X += y[:, None] / 10
    return Contest(container(X), y, NaiveBayes(n_jobs=1), "GaussianNB", GaussianNB(var_smoothing=0))


def as_arrow(X: np.ndarray) -> pa.Table:
    return pa.table({f"x{j}": np.ascontiguousarray(column) for j, column in enumerate(X.T)})


def categories(folder: Path) -> Contest:
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 500_000)
    levels = np.array([f"level_{i}" for i in range(40)], object)
    X = pd.DataFrame({f"c{j}": levels[rng.poisson(8 + y).clip(max=39)] for j in range(20)})
    peer = make_pipeline(OrdinalEncoder(), CategoricalNB())
    return Contest(X, y, NaiveBayes(n_jobs=1), "OrdinalEncoder + CategoricalNB", peer)


def sparse(folder: Path) -> Contest:
    texts, y = corpus(folder)
    X = CountVectorizer().fit_transform(texts)
    return Contest(X, y, NaiveBayes(n_jobs=1), "MultinomialNB", MultinomialNB())


CONTESTS = {
    "text": text,
    "bigrams": partial(text, ngrams=2),
    "documents": documents,
    "numpy": numbers,
    "pandas": partial(numbers, container=lambda X: pd.DataFrame(X).add_prefix("x")),
    "arrow": partial(numbers, container=as_arrow),
    "categories": categories,
    "sparse": sparse,
}


def run(folder: Path, name: str) -> None:
    contest = CONTESTS[name](folder)
    X, y, ours, peer = contest.X, contest.y, contest.ours, contest.peer
    fits = [best(partial(model.fit, X, y)) for model in (ours, peer)]
    compare(f"{name}: fit", fits[0], contest.peer_name, fits[1])
    if name == "numpy":
        compare("numpy: fit", fits[0], "reading the array once", best(X.max))
    # Fitting again empties the scorer's cache, so each prediction pays for building it.
    predict = min(timed(partial(ours.fit(X, y).predict_proba, X)) for _ in range(4))
    again, theirs = (best(partial(model.predict_proba, X)) for model in (ours, peer))
    remark = f"{theirs / again:.2f}x once the scorer is built"
    compare(f"{name}: predict_proba", predict, contest.peer_name, theirs, remark)
    gaps = np.abs(ours.predict_proba(X) - peer.predict_proba(X)).max(axis=1)
    same = gaps < 1e-9 if contest.agreement == 1 else ours.predict(X) == peer.predict(X)
    require(same.mean() >= contest.agreement, f"{name}: {1 - same.mean():.2%} of rows differ")


# The data comes from a pickle, so that the process has loaded no more than the model needs.
_FIRST_RUN = """
import pickle, sys, time, warnings
warnings.simplefilter("ignore")
with open(sys.argv[1], "rb") as file:
    model, X, y, n_fits = pickle.load(file)
for _ in range(n_fits):
    start = time.perf_counter()
    model.fit(X, y)
    print(time.perf_counter() - start)
"""


def first_runs(folder: Path, name: str) -> None:
    """The first fit of a new process: the median of three processes, and one for the peer."""
    contest = CONTESTS[name](folder)
    with tempfile.NamedTemporaryFile() as file:

        def fits(model: Any, n_fits: int, n_processes: int) -> np.ndarray:
            Path(file.name).write_bytes(pickle.dumps((model, contest.X, contest.y, n_fits), 5))
            command, env = [sys.executable, "-c", _FIRST_RUN, file.name], os.environ | ONE_THREAD
            runs = [subprocess.check_output(command, env=env).split() for _ in range(n_processes)]
            return np.median(np.array(runs, float), axis=0)

        (first, second), (theirs,) = fits(contest.ours, 2, 3), fits(contest.peer, 1, 1)
    remark = f"{first / second:.2f} times our second fit"
    compare(f"{name}: first fit", first, contest.peer_name, theirs, remark)
