"""The data sets, splits and measures of the accuracy benchmark."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

SUITES = ("tables", "text", "mixed")
FEWEST_IN_CLASS = 5
MOST_ROWS = 20_000
FEW_ROWS = 2_000


@dataclass(frozen=True)
class DataSet:
    suite: str
    name: str
    rows: pd.DataFrame
    labels: np.ndarray
    text_columns: list[str]  # Only the peers are told these.


def data_sets(folder: Path, suite: str, names: list[str] | None = None) -> Iterator[DataSet]:
    """The data sets of a suite. The text suite also holds the mixed tables' text alone."""
    for entry in json.loads((folder / "index.json").read_text())["datasets"]:
        belongs = entry["kind"] == suite or (suite, entry["kind"]) == ("text", "mixed")
        if belongs and (not names or entry["name"] in names):
            yield _load(folder, entry, suite)


def _load(folder: Path, entry: dict, suite: str) -> DataSet:
    rows = pd.read_csv(
        folder / entry["path"], keep_default_na=False, na_values=[""], low_memory=False
    )
    rows = rows.drop(
        columns=[*entry["leak_columns"], *entry["id_columns"], "split"], errors="ignore"
    )
    labels = rows.pop(entry["target"]).astype(str)
    common = labels.map(labels.value_counts()) >= FEWEST_IN_CLASS
    rows, labels = rows[common], labels[common].to_numpy(dtype=str)
    if len(rows) > MOST_ROWS:
        rows, _, labels, _ = train_test_split(
            rows, labels, train_size=MOST_ROWS, stratify=labels, random_state=0
        )
    texts = [] if suite == "tables" else entry["text_columns"]
    if suite == "text":
        rows, texts = pd.DataFrame({"text": joined(rows, texts)}), ["text"]
    return DataSet(suite, entry["name"], rows, labels, texts)


def joined(rows: pd.DataFrame, texts: list[str]) -> pd.Series:
    first, *others = (rows[name].fillna("") for name in texts)
    return first.str.cat(others, sep=" ") if others else first


def splits(data: DataSet, first_seed: int = 0) -> Iterator[list]:
    """Training rows, test rows, training labels and test labels; three splits of a small set."""
    for seed in range(first_seed, first_seed + (3 if len(data.rows) < FEW_ROWS else 1)):
        yield train_test_split(
            data.rows, data.labels, test_size=0.3, stratify=data.labels, random_state=seed
        )


def measures(probabilities: np.ndarray, truth: np.ndarray) -> tuple[float, float, float]:
    """Accuracy, log loss and the top label's calibration error; truth holds class positions."""
    right = probabilities.argmax(axis=1) == truth
    log_loss = -np.log(np.maximum(probabilities[np.arange(len(truth)), truth], 1e-15)).mean()
    confidence = probabilities.max(axis=1)
    bins = np.minimum((confidence * 10).astype(int), 9)
    calibration_error = np.abs(np.bincount(bins, right - confidence)).sum() / len(truth)
    return float(right.mean()), float(log_loss), float(calibration_error)
