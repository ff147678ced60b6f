"""Log loss where some columns are blank at prediction, and intervals beyond the range of training.

python benchmarks/gaps.py DATA [SET ...]
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from accuracy_protocol import data_sets, measures, splits

from deciban import NaiveBayesRegressor, TunedNaiveBayes

SHARES = (0.1, 0.5, 0.9)


def log_loss(model, rows, labels):
    return measures(model.predict_proba(rows), np.searchsorted(model.classes_, labels))[1]


def blank_columns(folder, names):
    """For each share: the model with those columns blank, and one fitted on the others."""
    print(f"{'':16}  prior complete", *(f"{x:7.0%}  others" for x in SHARES))
    found = []
    for data in data_sets(folder, "tables", names):
        train, test, labels, truth = next(splits(data))
        model, random = TunedNaiveBayes(n_jobs=1).fit(train, labels), np.random.default_rng(0)
        shares = model.class_count_ / model.class_count_.sum()
        own = [-np.log(shares[np.searchsorted(model.classes_, truth)]).mean()]
        own.append(log_loss(model, test, truth))
        for share in SHARES:
            n_blank = int(np.clip(round(share * train.shape[1]), 1, train.shape[1] - 1))
            blank = random.permutation(train.columns)[:n_blank]
            others = model.unfitted().fit(train.drop(columns=blank), labels)
            blanked = test.assign(**dict.fromkeys(blank, np.nan))
            own += [log_loss(model, blanked, truth), log_loss(others, test, truth)]
        found.append(own)
        print(f"{data.name:16}", *(f"{x:7.3f}" for x in own), flush=True)
    found = np.array(found)
    print(f"{'mean':16}", *(f"{x:7.3f}" for x in found.mean(axis=0)))
    print(f"At most {(found[:, 2::2] - found[:, :1]).max():+.3f} beside the prior")


def trends():
    """The share of amounts within their 80% interval, from the end of training to twice as far."""
    random = np.random.default_rng(0)
    shapes = {
        "rent by area": lambda x: 10 * x + random.normal(0, 30, len(x)),
        "noise that grows": lambda x: 10 * x * random.lognormal(0, 0.15, len(x)),
        "sales by day": lambda x: 200 + 3 * x + 20 * np.sin(x) + random.normal(0, 15, len(x)),
        "growth that slows": lambda x: 100 * np.sqrt(x) + random.normal(0, 30, len(x)),
        "growth that speeds up": lambda x: 200 * np.exp(x / 400) + random.normal(0, 5, len(x)),
    }
    for name, amount in shapes.items():
        known, new = random.uniform(20, 120, 700), random.uniform(120, 240, 2000)
        unit = np.timedelta64(6, "D") if "day" in name else None
        cells = [
            x if unit is None else np.datetime64("2020-01-01") + x * unit for x in (known, new)
        ]
        model = NaiveBayesRegressor().fit({"x": cells[0]}, amount(known))
        (low, high), truth = model.predict_quantiles({"x": cells[1]}, [0.1, 0.9]).T, amount(new)
        print(f"{name:24}{((low <= truth) & (truth <= high)).mean():7.0%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    blank_columns(Path(sys.argv[1]), sys.argv[2:])
    trends()
