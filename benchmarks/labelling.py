"""Familiarity, and choosing rows to label: python benchmarks/labelling.py DATA [PART ...]

Texts are encoded once, by the default encoder; --cache FILE keeps the vectors.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from accuracy_protocol import data_sets, splits
from few_labels import SPLITS, Cached, intents
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from deciban import DecibanWarning, NaiveBayes, TunedNaiveBayes

ROUNDS, ROWS_A_ROUND = 10, 38


def outside(folder: Path, encoder: Cached) -> None:
    parts = intents(folder, "clinc150")
    models = {
        "meaning": TunedNaiveBayes(meaning=encoder),
        "words": TunedNaiveBayes(),
        "textbook": NaiveBayes(),
    }
    for size, split in SPLITS.items():
        for title, model in models.items():
            model.fit(parts[split], "label")
            known, others = (model.familiarity(parts[p][["text"]]) for p in ("test", "outside"))
            auc = roc_auc_score(np.repeat([1, 0], [len(known), len(others)]), [*known, *others])
            under = (
                f"{np.mean(known < 0.1):.1%} of known rows, {np.mean(others < 0.1):.1%} of others"
            )
            print(f"clinc150 {size}, {title}: AUC {auc:.3f}; under 0.1 are {under}", flush=True)


def tables(folder: Path, encoder: Cached) -> None:
    for estimator in (TunedNaiveBayes, NaiveBayes):
        shares = []
        for data in data_sets(folder, "tables"):
            train, test, labels, _ = next(splits(data))
            shares.append(np.mean(estimator().fit(train, labels).familiarity(test) < 0.1))
        print(
            f"{estimator.__name__}: under 0.1 are {np.mean(shares):.1%} of a table's test rows, "
            f"from {min(shares):.1%} to {max(shares):.1%}"
        )


def choosing(folder: Path, encoder: Cached) -> None:
    parts, random = intents(folder, "banking77"), np.random.default_rng(0)
    pile, test = parts["train"].reset_index(drop=True), parts["test"]
    for title, meaning in (("meaning", encoder), ("no encoder", False)):
        for way in ("chosen", "at random"):
            model = TunedNaiveBayes(meaning=meaning, descriptions=sorted(set(pile["label"])))
            known = np.zeros(len(pile), bool)
            model.fit(pile.assign(label=None), "label")
            for _ in range(ROUNDS):
                rest = np.flatnonzero(~known)
                if way == "chosen":
                    known[rest[model.next_to_label(pile[["text"]].iloc[rest], ROWS_A_ROUND)]] = True
                else:
                    known[random.choice(rest, ROWS_A_ROUND, replace=False)] = True
                model.fit(pile[known], "label")
            print(
                f"banking77 {title}, {known.sum()} labels {way}: {model.score(test):.1%}",
                flush=True,
            )


PARTS = {part.__name__: part for part in (outside, tables, choosing)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"Some of {', '.join(PARTS)}. By default, all.")
    parser.add_argument("--cache", type=Path, help="A file of your own to keep the vectors in.")
    options = parser.parse_args()
    cached = Cached(options.cache)
    warnings.simplefilter("ignore", DecibanWarning)
    with threadpool_limits(1):
        for part in options.parts or PARTS:
            PARTS[part](options.data, cached)
            cached.save()
