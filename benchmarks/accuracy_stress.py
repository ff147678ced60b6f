"""The tuned model's log loss on noise, on copied rows and columns, and after updates.

python benchmarks/accuracy_stress.py DATA_FOLDER
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_protocol import SUITES, data_sets, measures, splits

from deciban import TunedNaiveBayes
from deciban.tuning import trust

NOISE = {
    "5 numbers": lambda random, n: random.normal(size=(n, 5)),
    "100 numbers": lambda random, n: random.normal(size=(n, 100)),
    "10 categories": lambda random, n: {
        f"c{j}": [f"level {v}" for v in random.integers(0, 3 + 3 * j, n)] for j in range(10)
    },
    "text": lambda random, n: [
        " ".join(f"w{v}" for v in row) for row in random.integers(0, 2000, (n, 15))
    ],
}
#: Twenty copies of their texts would take minutes and show nothing new.
LONG_TEXTS = ("newsgroups20", "clothing_reviews")


def tuned(**settings: object) -> TunedNaiveBayes:
    return TunedNaiveBayes(n_jobs=1, **settings)


def noise() -> None:
    print("Log loss above the prior's on noise: the mean and the worst of 2 and 5 classes, 5 seeds")
    for name, make in NOISE.items():
        for n_rows in (200, 1000, 5000):
            excess = []
            for seed in range(10):
                random = np.random.default_rng(seed)
                labels = random.integers(0, 2 if seed < 5 else 5, n_rows)
                model = tuned().fit(make(random, n_rows), labels)
                loss = -model.predict_log_proba(make(random, 1000)).mean()
                excess.append(loss + np.log(np.bincount(labels) / n_rows).mean())
            print(
                f"{name:16}{n_rows:6} rows{np.mean(excess):9.4f}{np.max(excess):9.4f}", flush=True
            )


def changes(train: pd.DataFrame, test: pd.DataFrame, labels: np.ndarray, truth: np.ndarray) -> list:
    def loss(model: TunedNaiveBayes, rows: pd.DataFrame = test) -> float:
        known = np.isin(truth, model.classes_)
        places = np.searchsorted(model.classes_, truth[known])
        return measures(model.predict_proba(rows[known]), places)[1]

    def widened(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(**{f"copy {i}": rows[most_trusted] for i in range(20)})

    model, fifth = tuned().fit(train, labels), len(train) // 5
    most_trusted, base = trust(model.model_)[0].columns[0], loss(model)
    tripled = tuned().fit(pd.concat([train] * 3), np.tile(labels, 3))
    copied = tuned().fit(widened(train), labels)
    growing = tuned(columns=model.kinds_).fit(train[:fifth], labels[:fifth])
    small = loss(growing)
    grown = loss(growing.partial_fit(train[fifth:], labels[fifth:]))
    return [base, loss(tripled) - base, loss(copied, widened(test)) - base, small, grown]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the data folder, which holds index.json")
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")
    noise()
    print("\nLog loss; its rise with 3 copies of each row, and with 20 of the most trusted column;")
    print("log loss when tuned on a fifth of the rows, and after then learning the rest")
    for suite in SUITES:
        for data in data_sets(folder, suite):
            if data.name not in LONG_TEXTS:
                found = np.mean([changes(*split) for split in splits(data)], axis=0)
                print(f"{suite:7}{data.name:18}", *(f"{x:8.4f}" for x in found), flush=True)


if __name__ == "__main__":
    main()
