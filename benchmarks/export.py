"""Exports on real data: how far each engine is from predict_proba, and how fast it scores.

    python benchmarks/export.py DATA_FOLDER [--engines duckdb,onnx] [--sets tables/adult]

The models learn 70% of up to 20,000 rows and score the rest; intents/clinc150 has its own split.
Times are wall seconds. "Start" is planning the query, timed on one row, or loading the graph. "All"
includes it, and the ratio is to predict_proba's time. Spark has two cores and the others one.
The engines are those of tests/export/engines.py.
"""

import argparse
import json
import sys
import tempfile
import time
import warnings
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from deciban import DecibanError, NaiveBayes, TunedNaiveBayes
from deciban.tables import Notes

sys.path.append(str(Path(__file__).parents[1] / "tests" / "export"))
import engines

SETS = "tables/adult,text/sms_spam,text/germeval2018,mixed/airline_tweets"
MOST_ROWS = 20_000


def split(folder, name):
    if name.startswith("intents/"):
        rows = csv.read_csv(folder / f"{name}.csv.gz")
        train, test = (rows.filter(pc.field("split") == part) for part in ("train", "test"))
        return train.select(["text", "label"]), test.select(["text"]), "label"
    listed = json.loads((folder / "index.json").read_text())["datasets"]
    (about,) = (entry for entry in listed if entry["path"] == f"{name}.csv.gz")
    rows = csv.read_csv(
        folder / about["path"],
        parse_options=csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(null_values=[""], strings_can_be_null=True),
    )
    unfair = {*about.get("leak_columns", ()), *about.get("id_columns", ()), "split"}
    rows = rows.select([name for name in rows.column_names if name not in unfair])
    rows = rows.take(np.random.default_rng(0).permutation(rows.num_rows)[:MOST_ROWS])
    cut = int(0.7 * rows.num_rows)
    return rows[:cut], rows[cut:].drop_columns(about["target"]), about["target"]


def with_timestamps(model, rows):
    """The rows with their dates parsed, as a database would hold them."""
    for name in (name for name, kind in model.kinds_.items() if kind == "date"):
        parts = model._over_batches(lambda batch, name=name: batch.numbers(name), rows, Notes())
        times = (np.concatenate(list(parts)) * 1e6).astype("datetime64[us]")
        rows = rows.set_column(rows.column_names.index(name), name, pa.array(times))
    return rows


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def measure(engine, model, rows):
    """The probabilities, the export's bytes, the seconds to start, and the seconds in all."""
    if engine.dialect == "onnx":
        import onnxruntime

        session = engine.session(model)
        feed = {given.name: engine.tensor(given, rows, model) for given in session.get_inputs()}
        (found,), seconds = timed(session.run, ["probabilities"], feed)
        start = timed(onnxruntime.InferenceSession, engine.path)[1]
        return found, engine.path.stat().st_size, start, start + seconds
    query = model.to_sql("cases", engine.dialect)
    rows = rows.append_column(engines.ORDER, pa.array(range(rows.num_rows)))
    engine.load("cases", rows[:1])
    # The spaces keep an engine from reusing its plan.
    start = min(timed(engine.run, query + " " * n)[1] for n in (1, 2))
    engine.load("cases", rows)
    (_, found), seconds = timed(engine.run, query)
    found = [row[2:] for row in sorted(row[rows.num_columns - 1 :] for row in found)]
    return np.array(found), len(query.encode()), start, seconds


def started(name, folder, stack):
    if name == "postgresql":
        return stack.enter_context(engines.postgresql())
    if name == "spark":
        from cluster import start_spark

        return engines.Spark(stack.enter_context(start_spark(folder)), folder)
    if name == "onnx":
        return engines.OnnxRuntime(folder)
    return {"duckdb": engines.DuckDB, "sqlite": engines.SQLite}[name]()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--engines", default="duckdb,sqlite,onnx,postgresql,spark")
    parser.add_argument("--sets", default=SETS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        running = [started(name, folder, stack) for name in options.engines.split(",")]
        print("| Data | Model | Engine | Largest difference | MB | Start, s | All, s | Ratio |")
        print("|---|---|---|---|---|---|---|---|")
        for name in options.sets.split(","):
            training, rows, target = split(options.folder, name)
            data = f"{name}, {rows.num_rows:,} rows"
            for title, estimator in [("textbook", NaiveBayes), ("tuned", TunedNaiveBayes)]:
                model = estimator(n_jobs=1).fit(training, target)
                rows = with_timestamps(model, rows)
                expected = model.predict_proba(rows)
                own = min(timed(model.predict_proba, rows)[1] for _ in range(3))
                for engine in running:
                    try:
                        found, size, start, seconds = measure(engine, model, rows)
                    except DecibanError:
                        print(f"| {data} | {title} | {engine.dialect} | refused | | | | |")
                        continue
                    print(
                        f"| {data} | {title} | {engine.dialect} "
                        f"| {np.abs(found - expected).max():.0e} | {size / 1e6:.2f} | {start:.2f} "
                        f"| {seconds:.2f} | {seconds / own:,.0f} |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
