"""Learning from few labels: python benchmarks/few_labels.py DATA [PART ...] [--cache FILE]

Texts are encoded once, by the default encoder, so that no time below includes encoding.
"""

import argparse
import multiprocessing
import pickle
import re
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_protocol import data_sets, measures, splits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from deciban import TunedNaiveBayes
from deciban.encoders import Encoder

SETS = ("banking77", "clinc150")
SPLITS = {"5 a class": "train_5", "10 a class": "train_10", "all": "train"}
TEXT_ROWS = 1000


class Cached:
    """The default encoder, with a file that keeps its vectors from run to run."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.known = pickle.loads(path.read_bytes()) if path and path.exists() else {}

    def encode(self, texts: list[str]) -> np.ndarray:
        if new := [text for text in texts if text not in self.known]:
            self.known.update(zip(new, Encoder.of(True).vectors(new), strict=True))
        return np.array([self.known[text] for text in texts])

    def save(self) -> None:
        if self.path:
            self.path.write_bytes(pickle.dumps(self.known))


def intents(folder: Path, name: str) -> dict[str, pd.DataFrame]:
    rows = pd.read_csv(folder / "intents" / f"{name}.csv.gz", keep_default_na=False)
    return {split: part[["text", "label"]] for split, part in rows.groupby("split")}


def measured(model: TunedNaiveBayes, texts: pd.DataFrame, labels: np.ndarray) -> str:
    found = measures(model.predict_proba(texts), np.searchsorted(model.classes_, labels))
    return "accuracy {:.1%}, log loss {:.3f}, calibration error {:.3f}".format(*found)


def tested(train: pd.DataFrame, test: pd.DataFrame, **arguments: object) -> str:
    model = TunedNaiveBayes(n_jobs=1, **arguments).fit(train, "label")
    return measured(model, test[["text"]], test["label"].to_numpy())


def accuracy(folder: Path, encoder: Cached) -> None:
    for name in SETS:
        parts = intents(folder, name)
        test, classes = parts["test"], sorted(set(parts["test"]["label"]))
        unnamed = parts["train_5"].assign(label=None)
        print(name, "names alone:", tested(unnamed, test, meaning=encoder, descriptions=classes))
        both = [r.assign(label=r["label"].map(classes.index)) for r in (parts["train_5"], test)]
        print(name, "5 a class, classes numbered:", tested(*both, meaning=encoder))
        for size, split in SPLITS.items():
            print(name, f"{size}:", tested(parts[split], test, meaning=encoder), flush=True)


def peer(folder: Path, encoder: Cached) -> None:
    for name in SETS:
        parts = intents(folder, name)
        vectors = {split: encoder.encode(list(rows["text"])) for split, rows in parts.items()}
        for size, split in SPLITS.items():
            fitted = logistic_regression(vectors[split], parts[split]["label"])
            score = fitted.score(vectors["test"], parts["test"]["label"])
            print(name, f"{size}, logistic regression on the vectors: {score:.1%}", flush=True)


def logistic_regression(vectors: np.ndarray, labels: pd.Series) -> LogisticRegression:
    return LogisticRegression(C=100, max_iter=1000).fit(vectors.astype(np.float64), labels)


def unlabelled(folder: Path, encoder: Cached) -> None:
    for name in SETS:
        parts = intents(folder, name)
        train, rest, test = parts["train_5"], parts["train"], parts["test"]
        rows = pd.concat([train, rest[~rest["text"].isin(train["text"])].assign(label=None)])
        print(name, "5 a class, no encoder:", tested(train, test))
        for title, meaning in (("no encoder", False), ("meaning", encoder)):
            found = tested(rows, test, meaning=meaning, unlabelled=True)
            print(name, f"5 a class, {title}, with unlabelled rows:", found, flush=True)


def _seconds(work, *arguments) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def _peak_megabytes(rows: pd.DataFrame, encoder: Cached | bool) -> float:
    """In a new process, and with the encoder open, as a user's would be."""
    if encoder:
        Encoder.of(True).vectors(list(rows["text"][:200]))
    TunedNaiveBayes(meaning=encoder).fit(rows, "label")
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def cost(folder: Path, encoder: Cached) -> None:
    for name in SETS:
        train = intents(folder, name)["train_10"]
        vectors, model = encoder.encode(list(train["text"])), TunedNaiveBayes(meaning=encoder)
        runs = [
            (
                _seconds(model.fit, train, "label"),
                _seconds(logistic_regression, vectors, train.label),
            )
            for _ in range(2)
        ]
        ours, theirs = np.min(runs, axis=0)
        print(f"{name} 10 a class: {ours:.2f} CPU s, {ours / theirs:.1f} times {theirs:.2f} s")
    rows, own = intents(folder, "clinc150")["train"], Cached(None)
    own.known = dict(zip(rows["text"], encoder.encode(list(rows["text"])), strict=True))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(f"clinc150, all rows: a peak of {pool.apply(_peak_megabytes, (rows, own)):.0f} MB")


def words(folder: Path, encoder: Cached) -> None:
    for name in SETS:
        parts = intents(folder, name)
        for size, split in SPLITS.items():
            print(name, size, "no encoder:", tested(parts[split], parts["test"]), flush=True)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        peak = pool.apply(_peak_megabytes, (parts["train"], False))
    print(f"{name}, all rows, no encoder: a peak of {peak:.0f} MB")


def texts(folder: Path, encoder: Cached) -> None:
    for data in data_sets(folder, "text"):
        rows, _, labels, _ = train_test_split(
            data.rows, data.labels, train_size=TEXT_ROWS, stratify=data.labels, random_state=0
        )
        train, test, known, truth = next(splits(replace(data, rows=rows, labels=labels)))
        for title, meaning in (("no encoder", False), ("meaning", encoder)):
            model = TunedNaiveBayes(meaning=meaning).fit(train, known)
            print(data.name, f"{title}:", measured(model, test, truth), flush=True)


PARTS = {part.__name__: part for part in (accuracy, words, peer, unlabelled, cost, texts)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"Some of {', '.join(PARTS)}. By default, all.")
    parser.add_argument("--cache", type=Path, help="A file of your own to keep the vectors in.")
    options = parser.parse_args()
    cached = Cached(options.cache)
    with threadpool_limits(1):
        for part in options.parts or PARTS:
            PARTS[part](options.data, cached)
            cached.save()
