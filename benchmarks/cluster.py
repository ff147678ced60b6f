"""Training on local Spark: text beside Spark ML, and the plan for a billion rows.

    python benchmarks/cluster.py DATA_FOLDER [--only text|plan] [--copies 2]

Times are wall seconds on two cores, from Parquet files, after a warm-up on a few rows.
The plan is printed as the tables of docs/clusters.md.
"""

import argparse
import math
import multiprocessing
import os
import pickle
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from deciban import NaiveBayes, TunedNaiveBayes, read
from deciban.cluster import fit_spark, passes, predict_spark
from deciban.cluster.passes import FAN_IN, unwrap
from deciban.cluster.spark import SparkFrame
from deciban.tables import Notes

CORES = 2
#: The cluster of the plan.
PARTITIONS, PARTITION_ROWS, PLANNED_CORES = 1_000, 1_000_000, 100
WORDS, WORDS_PER_ROW = 1_000_000, 20
BYTES_PER_SECOND = 100e6


def start_spark(folder):
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": CORES,
        "spark.sql.files.maxPartitionBytes": "1g",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.local.dir": str(folder),
    }
    spark = SparkSession.builder.master(f"local[{CORES}]").config(map=settings).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    return spark


def timed(work, *arguments):
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def write(folder, name, tables):
    """One file for each table, which Spark reads as one partition."""
    (folder / name).mkdir()
    for number, table in enumerate(tables):
        pq.write_table(table, folder / name / f"{number}.parquet", row_group_size=len(table))


def text(spark, folder, data, copies):
    from pyspark.ml import Pipeline, classification, feature

    posts = read(data / "text" / "newsgroups20.csv.gz").to_arrow()
    labels = pc.dictionary_encode(posts["label"]).combine_chunks().indices
    posts = pa.table({"text": pc.fill_null(posts["text"].cast(pa.string()), ""), "label": labels})
    posts = posts.take(np.random.default_rng(0).permutation(len(posts)))
    held_out, posts = posts[:1000], posts[1000:]
    rows = pa.concat_tables([posts] * copies)
    write(folder, "posts", [rows[: len(rows) // 2], rows[len(rows) // 2 :]])
    write(folder, "few posts", [posts[:2000], posts[2000:4000]])
    frame, few = (spark.read.parquet(str(folder / name)) for name in ("posts", "few posts"))

    def theirs(tokeniser):
        counter = feature.CountVectorizer(inputCol="words", outputCol="features")
        stages = [tokeniser.setInputCol("text").setOutputCol("words"), counter]
        return Pipeline(stages=[*stages, classification.NaiveBayes()]).fit

    same_words = feature.RegexTokenizer(gaps=False, pattern=r"[\p{L}\p{M}\p{N}_]+")
    trainers = {
        "deciban": lambda frame: fit_spark(NaiveBayes(columns="text"), frame, "label"),
        "Spark ML, RegexTokenizer (the same words)": theirs(same_words),
        "Spark ML, Tokenizer (splits at spaces)": theirs(feature.Tokenizer()),
    }
    print(f"\n{len(rows):,} newsgroup posts ({copies} copies), {rows['text'].nbytes / 1e6:,.0f} MB")
    print("\n| Trainer | Seconds | Over deciban's | Held-out accuracy |\n|---|---|---|---|")
    new, ours = spark.createDataFrame(held_out).coalesce(1), None
    for name, train in trainers.items():
        train(few)
        seconds, model = timed(train, frame)
        answers = model.transform(new) if ours else predict_spark(model, new)
        accuracy = answers.where("prediction = label").count() / len(held_out)
        ours = ours or seconds
        print(f"| {name} | {seconds:.1f} | {seconds / ours:.1f} | {accuracy:.3f} |", flush=True)


def generated(n_rows, seed):
    """Ten numbers, five categories and a text of Zipf-distributed words, for three classes."""
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=n_rows)
    ranks = (WORDS ** rng.random((n_rows, WORDS_PER_ROW))).astype(np.int64)
    ranks[:, 0] += y
    words = pa.array([f"w{i:x}" for i in range(WORDS + 3)]).take(ranks.ravel())
    rows = pa.ListArray.from_arrays(np.arange(0, len(words) + 1, WORDS_PER_ROW, np.int32), words)
    levels = pa.array([f"level{i}" for i in range(22)])
    columns = {f"n{i}": rng.normal(size=n_rows) + 0.2 * y for i in range(10)}
    columns |= {f"c{i}": levels.take(rng.integers(20, size=n_rows) + y) for i in range(5)}
    return pa.table(columns | {"text": pc.binary_join(rows, " "), "label": y})


def write_generated(folder, seed):
    table = generated(PARTITION_ROWS, seed)
    for name, rows in {"rows": table, "few rows": table[:30_000]}.items():
        (folder / name).mkdir(exist_ok=True)
        pq.write_table(rows, folder / name / f"{seed}.parquet", row_group_size=len(rows))
    return table.nbytes


class Metered:
    """A Spark frame that times its passes, and claims the plan's size so that all of them run."""

    n_parts = PARTITIONS

    def __init__(self, frame):
        self.inner = SparkFrame(frame)
        self.name, self.columns = self.inner.name, self.inner.columns
        self.passes, self.survey_seconds = [], 0.0
        assert self.inner.n_parts == CORES

    def survey(self, *arguments):
        seconds, payload = timed(self.inner.survey, *arguments)
        self.survey_seconds += seconds
        return payload

    def fold(self, work, merge, positions):
        self.merge = merge
        self.passes.append(timed(lambda: list(self.inner.fold(work, merge, positions))))
        return self.passes[-1][1]


def rates(model, frame):
    """What one fit on two of the plan's partitions took."""
    metered = Metered(frame)
    total, model = timed(passes.fit, model, metered, "label")
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    *sampling, (_, payloads) = metered.passes
    on_workers = sum(seconds for seconds, _ in metered.passes)
    merging, merged = timed(metered.merge, payloads * 2)
    counts = unwrap([merged], None, Notes())
    words = max(len(found.table) for found in counts.statistics.values() if hasattr(found, "table"))
    return {
        "inference": metered.survey_seconds,
        "partition": on_workers,
        "merge": merging / (2 * len(payloads)) * WORDS / words,
        "driver": total - on_workers - metered.survey_seconds,
        "counts": np.mean([len(payload) for payload in payloads]),
        "all counts": len(pickle.dumps(counts)) * WORDS / words,
        "sample": sum(len(payload) for _, sent in sampling for payload in sent),
        "memory": memory,
    }


def planned(rate):
    """Every merged payload is taken to hold all the words, and not to compress."""
    levels = [PARTITIONS]
    while levels[-1] > FAN_IN:
        levels.append(math.ceil(levels[-1] / FAN_IN))
    step = rate["merge"] + rate["all counts"] / BYTES_PER_SECOND
    passes = math.ceil(PARTITIONS / PLANNED_CORES) * (rate["inference"] + rate["partition"])
    tree = sum(math.ceil(tasks / PLANNED_CORES) * FAN_IN * step for tasks in levels[1:])
    driver = levels[-1] * step + rate["driver"]
    between = PARTITIONS * rate["counts"] + sum(levels[1:-1]) * rate["all counts"]
    received = levels[-1] * rate["all counts"] + rate["sample"]
    return {
        "between": between + (len(levels) - 1) * rate["sample"],
        "received": received,
        "memory": rate["memory"] + 2 * received,
        "passes": passes,
        "tree": tree,
        "driver": driver,
        "total": passes + tree + driver,
    }


RATES = [
    ("inference", "Inferring the schema, `I`", "s"),
    ("partition", "All passes over one partition on one core, `P`", "s"),
    ("merge", "Merging one payload, `M`", "s"),
    ("driver", "The driver's own work, `D`", "s"),
    ("counts", "One partition's counts, compressed, `C`", "MB"),
    ("all counts", "The counts of all words, not compressed, `A`", "MB"),
    ("sample", "The sample, compressed, `S`", "MB"),
    ("memory", "Peak memory of the driver's Python process, `R`", "MB"),
]
PLAN = [
    ("between", "Moved between workers", "GB"),
    ("received", "Moved to the driver", "MB"),
    ("memory", "Driver memory", "MB"),
    ("passes", "Passes over the rows", "s"),
    ("tree", "Merging on workers", "s"),
    ("driver", "On the driver", "s"),
    ("total", "Total time", "s"),
]


def print_table(title, lines, columns):
    print(f"\n| {title} | Textbook | Tuned |\n|---|---|---|")
    for key, name, unit in lines:
        values = [column[key] / {"s": 1, "MB": 1e6, "GB": 1e9}[unit] for column in columns]
        cells = [f"{value:,.{int(0 < value < 20)}f} {unit}" for value in values]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def plan(spark, folder):
    # In other processes, so that this one's peak memory is that of a driver.
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")) as pool:
        size = np.mean(list(pool.map(write_generated, [folder] * CORES, range(CORES))))
    frame, few = (spark.read.parquet(str(folder / name)) for name in ("rows", "few rows"))
    fit_spark(NaiveBayes(), few, "label")
    measured = [rates(model, frame) for model in (NaiveBayes(), TunedNaiveBayes(ngrams=1))]
    print(f"\nThe billion rows are {PARTITIONS * size / 1e9:,.0f} GB in Arrow's layout.")
    print_table("Measured", RATES, measured)
    print_table("A billion rows", PLAN, [planned(rate) for rate in measured])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["text", "plan"])
    parser.add_argument("--copies", type=int, default=2, help="how often the posts repeat")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, start_spark(Path(name)) as spark:
        if options.only != "text":
            plan(spark, Path(name))
        if options.only != "plan":
            text(spark, Path(name), options.data, options.copies)


if __name__ == "__main__":
    main()
