"""Related tables beside Khiops, how they scale, and training from PostgreSQL.

    python benchmarks/related.py DATA_FOLDER [--khiops] [--scale] [--postgresql URL]

Each learner gets the same five folds and one thread, and its time covers making the features,
training and predicting. Khiops has no cut-off, so it is given only the earlier events, with their
ages. --postgresql makes and drops a table called deciban_benchmark.
"""

import argparse
import os
import resource
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from timing import process, require

SETS = {
    "cdnow": ("cdnow_customers.csv.gz", "cdnow_purchases.csv.gz", "customer", "day", "returns"),
    "grocery": (
        "grocery_households.csv.gz",
        "grocery_purchases.parquet",
        "household",
        "time",
        "redeems",
    ),
}


def cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def with_deciban(train, test, events, key, time, target):
    import deciban

    related = {"purchases": deciban.Related(events, key, time, "cutoff")}
    model = deciban.TunedNaiveBayes(n_jobs=1).fit(deciban.read(train, related=related), target)
    return model.predict_proba(deciban.read(test, related=related))[:, 1]


def with_khiops(train, test, events, key, time, target):
    os.environ["KHIOPS_PROC_NUMBER"] = "1"
    from khiops.sklearn import KhiopsClassifier

    age = (pd.Timestamp(train.cutoff.iloc[0]) - events[time]) / pd.Timedelta(days=1)
    events = events.drop(columns=time).assign(age=age)[age > 0]

    def tables(main):
        own = events[events[key].isin(main[key])]
        return {"main_table": (main[[key]], [key]), "additional_data_tables": {"e": (own, [key])}}

    model = KhiopsClassifier().fit(tables(train), train[target])
    return model.predict_proba(tables(test))[:, list(model.classes_).index("yes")]


def load(folder, name):
    main, events, _, time, _ = SETS[name]
    events = (pd.read_csv if ".csv" in events else pd.read_parquet)(folder / events)
    return pd.read_csv(folder / main), events.assign(**{time: pd.to_datetime(events[time])})


def accuracy(folder, learner):
    for name, (*_, key, time, target) in SETS.items():
        main, events = load(folder, name)
        truth, start, scores = main[target] == "yes", cpu_seconds(), []
        for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(main, truth):
            p = learner(main.iloc[train], main.iloc[test], events, key, time, target)
            scores.append([roc_auc_score(truth.iloc[test], p), log_loss(truth.iloc[test], p)])
        auc, loss = np.mean(scores, axis=0)
        figures = f"AUC {auc:.4f}, log loss {loss:.4f}, {cpu_seconds() - start:.1f} CPU s"
        print(f"{name:8} {learner.__name__:13} {figures}", flush=True)


def scale(folder, scratch):
    import pyarrow as pa
    import pyarrow.parquet as pq

    main, events = load(folder, "grocery")
    joining = "--on", "household", "--event-time", "time", "--until", "cutoff"
    for times in (1, 10):
        shifts = np.arange(times) * (main.household.max() + 1)
        copies = pd.concat(main.assign(household=main.household + shift) for shift in shifts)
        copies.to_csv(scratch / "main.csv", index=False)
        with pq.ParquetWriter(scratch / "e.parquet", pa.Table.from_pandas(events).schema) as file:
            for shift in shifts:
                file.write(pa.Table.from_pandas(events.assign(household=events.household + shift)))
        found = process(
            *("-m", "deciban", "train", scratch / "main.csv", "-t", "redeems", "--jobs", 1),
            *("--related", scratch / "e.parquet", *joining, "-o", scratch / "model"),
        )
        print(f"{times * len(events):,} events: {found.seconds:.1f} s, {found.megabytes:.0f} MB")


def from_postgresql(folder, scratch, url):
    import psycopg
    import pyarrow as pa
    import pyarrow.parquet as pq

    import deciban
    from deciban.tables.sources.database import database_writer

    rows = pa.Table.from_pandas(load(folder, "grocery")[1].drop(columns=["household", "time"]))
    for times in (1, 4):
        with database_writer(url, "deciban_benchmark", replace=times > 1) as writer:
            for _ in range(times):
                writer.write(rows)
        pq.write_table(pa.concat_tables([rows] * times), scratch / "rows.parquet")
        answers = []
        for name, data in {
            "PostgreSQL": [url, "--table", "deciban_benchmark"],
            "Parquet": [scratch / "rows.parquet"],
        }.items():
            flags = "-t", "brand", "--jobs", 1, "-o", scratch / "model"
            found = process("-m", "deciban", "train", *data, *flags)
            answers.append(deciban.load(scratch / "model").predict_proba(rows[:5000]))
            figures = f"{found.seconds:.1f} s, {found.megabytes:.0f} MB"
            print(f"{times * len(rows):,} rows from {name}: {figures}", flush=True)
        print(f"Largest difference in a probability: {(gap := np.ptp(answers, axis=0).max()):.1g}")
        require(gap < 1e-6, "the models differ")
    with psycopg.connect(url) as connection:
        connection.execute("DROP TABLE deciban_benchmark")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--khiops", action="store_true", help="Run Khiops in place of deciban.")
    parser.add_argument("--scale", action="store_true")
    parser.add_argument("--postgresql", metavar="URL")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        if given.scale:
            scale(given.folder / "related", Path(scratch))
        elif given.postgresql:
            from_postgresql(given.folder / "related", Path(scratch), given.postgresql)
        else:
            accuracy(given.folder / "related", with_khiops if given.khiops else with_deciban)
