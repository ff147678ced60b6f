"""The tuned model on related rows, wild weights and monotone columns, and its ranking of columns.

python benchmarks/accuracy_honesty.py DATA_FOLDER [--only related monotone ranking]
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_protocol import data_sets, measures, splits

from deciban import TunedNaiveBayes, evaluate

MONOTONE = {
    "german_credit": {
        "credit_amount": "bad",
        "duration": "bad",
        "installment_commitment": "bad",
        "age": "good",
    },
    "adult": {"education-num": ">50K", "hours-per-week": ">50K"},
}


def tuned(**settings: object) -> TunedNaiveBayes:
    return TunedNaiveBayes(n_jobs=1, **settings)


def loss(model: TunedNaiveBayes, rows: pd.DataFrame, truth: np.ndarray) -> float:
    return measures(model.predict_proba(rows), np.searchsorted(model.classes_, truth))[1]


def first_split(folder: Path, suite: str, name: str) -> list:
    return next(splits(next(data_sets(folder, suite, [name]))))


def visits(seed: int, noise: float) -> tuple[pd.DataFrame, np.ndarray]:
    """300 patients, with six measurements at each of four visits, and a random label."""
    random = np.random.default_rng(seed)
    cells = random.normal(size=(300, 6)).repeat(4, axis=0) + noise * random.normal(size=(1200, 6))
    return pd.DataFrame(cells, columns=list("abcdef")), random.integers(0, 2, 300).repeat(4)


def related(folder: Path) -> None:
    def show(case: str, clean: float, found: float) -> None:
        print(f"{case:58}{clean:7.3f}{found:7.3f}", flush=True)

    print(f"{'Log loss on new rows':58}  clean   case")
    for name in ("german_credit", "telco_churn"):
        train, test, labels, truth = first_split(folder, "tables", name)
        twice = pd.concat([train.assign(export="a"), train.assign(export="b")])
        found = loss(tuned().fit(twice, np.tile(labels, 2)), test.assign(export="a"), truth)
        show(f"{name}, exported twice", loss(tuned().fit(train, labels), test, truth), found)
    train, test, labels, truth = first_split(folder, "text", "airline_tweets")
    train, labels = train[:4000], labels[:4000]
    for heading in ("RT ", "Forwarded message, please see below: "):
        model = tuned().fit(pd.concat([train, heading + train]), np.tile(labels, 2))
        clean = loss(tuned().fit(train, labels), test, truth)
        show(f"tweets, and again after {heading[:9]!r}", clean, loss(model, test, truth))
    for noise in (0.05, 0.2):
        (rows, labels), new = visits(0, noise), visits(1, noise)
        accuracy = evaluate(tuned(), rows, labels).accuracy
        found = loss(tuned().fit(rows, labels), *new)
        show(f"visits with noise {noise} (evaluate says {accuracy:.1%})", np.log(2), found)
        model = tuned(group="patient").fit(rows.assign(patient=np.arange(1200) // 4), labels)
        show("  with group", np.log(2), loss(model, *new))
    train, test, labels, truth = first_split(folder, "tables", "german_credit")
    weights = np.random.default_rng(0).lognormal(0, 2.5, (10, len(train)))
    prior = -np.mean([np.log(np.mean(labels == label)) for label in truth])
    worst = max(loss(tuned().fit(train, labels, own), test, truth) for own in weights)
    show("german_credit: the prior, and the worst of 10 wild weights", prior, worst)


def monotone(folder: Path) -> None:
    for data in data_sets(folder, "tables", list(MONOTONE)):
        free, bound = (
            np.mean([loss(tuned(monotone=m).fit(a, y), b, t) for a, b, y, t in splits(data)])
            for m in (None, MONOTONE[data.name])
        )
        print(f"{data.name}: log loss {free:.4f}, and {bound:.4f} with {MONOTONE[data.name]}")


def most_hurt(model: TunedNaiveBayes, rows: pd.DataFrame, truth: np.ndarray) -> list[str]:
    """The columns, by how far shuffling each raises the log loss. The 40 ranked first are tried."""
    used = [found.column for found in model.rank_columns() if len(found.columns) == 1][:40]
    repeats = max(3000 // len(rows), 1)
    rows, truth = pd.concat([rows[:3000]] * repeats), np.tile(truth[:3000], repeats)
    order = np.random.default_rng(0).permutation(len(rows))
    hurt = {c: loss(model, rows.assign(**{c: rows[c].to_numpy()[order]}), truth) for c in used}
    return sorted(hurt, key=lambda name: -hurt[name])


def ranking(folder: Path) -> None:
    hits = []
    print("Of the three columns ranked first, those among the five that shuffling hurts most")
    for data in data_sets(folder, "tables"):
        train, test, labels, truth = next(splits(data))
        model = tuned().fit(train, labels)
        first = [found.column for found in model.rank_columns() if len(found.columns) == 1][:3]
        new, old = most_hurt(model, test, truth), most_hurt(model, train, labels)
        pairs = (first, new), (first, old), (old[:3], new)
        hits.append([len(set(three) & set(order[:5])) for three, order in pairs])
        print(f"{data.name:18}", *hits[-1], flush=True)
    titles = "on new rows", "on training rows", "shuffling on training rows, against new rows"
    for title, own in zip(titles, np.array(hits).T, strict=True):
        print(f"{title}: {own.sum()} of {3 * len(own)} columns; all three in {(own == 3).sum()}")


def main() -> None:
    parts = {part.__name__: part for part in (related, monotone, ranking)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the data folder, which holds index.json")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.only:
        parts[name](options.folder)


if __name__ == "__main__":
    main()
