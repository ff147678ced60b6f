"""Whole commands: a small file beside a script, and a large one beside parsing it."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from timing import compare, process, require

import deciban

SCRIPT = """
import pickle, sys
import pandas as pd
from sklearn.compose import make_column_selector as select, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
rows = pd.read_csv(sys.argv[1])
labels = rows.pop(sys.argv[2])
columns = make_column_transformer(
    (SimpleImputer(), select(dtype_include="number")),
    (OneHotEncoder(sparse_output=False, max_categories=20), select(dtype_exclude="number")),
)
pickle.dump(make_pipeline(columns, GaussianNB()).fit(rows, labels), open(sys.argv[3], "wb"))
"""
PARSE = """
import sys, pyarrow, pyarrow.csv
pyarrow.set_cpu_count(1)
for batch in pyarrow.csv.open_csv(sys.argv[1], pyarrow.csv.ReadOptions(use_threads=False)):
    pass
"""


def small_file(folder: Path) -> None:
    path, target = folder / "tables" / "titanic.csv.gz", "survived"
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "model")
        script = min(process("-c", SCRIPT, path, target, out) for _ in range(5))
        for flags in (["--plain"], []):
            command = ["-m", "deciban", "train", path, "--target", target, "-o", out, *flags]
            ours = min(process(*command) for _ in range(5))
            require(deciban.load(out).score(path) > 0.75, "the titanic model is poor")
            work = " ".join(["train titanic", *flags])
            compare(work, ours.seconds, "pandas + scikit-learn script", script.seconds)


def one_text() -> None:
    """A whole command for one text, beside the imports that no answer can do without."""
    tickets = Path(__file__).parents[1] / "examples" / "tickets.csv"
    with tempfile.TemporaryDirectory() as scratch:
        deciban.TunedNaiveBayes().fit(tickets, "team").save(model := Path(scratch, "model"))
        command = ["-m", "deciban", "predict", model, "--text", "I was charged twice"]
        turns = [(process(*command), process("-c", "import numpy, pyarrow")) for _ in range(5)]
    ours, imports = (min(runs).seconds for runs in zip(*turns, strict=True))
    compare("predict --text", ours, "import numpy, pyarrow", imports, f"{ours / imports:.2f} times")


def generated(n_rows: int, seed: int) -> pa.Table:
    """Ten numbers, five categories and fifteen words of 50,000, all shifted by the label."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 3, n_rows)
    levels = pa.array([f"level_{i}" for i in range(40)])
    words = pa.array([f"w{i * 7919:x}" for i in range(50_003)])
    ids = (50_000 ** rng.random((n_rows, 15))).astype(np.int64) + y[:, None]
    text = pa.FixedSizeListArray.from_arrays(words.take(ids.ravel()), 15)
    return pa.table(
        {f"x{j}": rng.normal(y / 4).round(5) for j in range(10)}
        | {f"c{j}": levels.take(rng.poisson(8 + y).clip(max=39)) for j in range(5)}
        | {"text": pc.binary_join(text.cast(pa.list_(pa.string())), " ")}
        | {"label": pa.array(["red", "green", "blue"]).take(y)}
    )


def large_file(gigabytes: float) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        data, model, answers = (Path(scratch, name) for name in ("data.csv", "model", "out.csv"))
        fresh, n_rows = generated(20_000, 0), 0
        options = pyarrow.csv.WriteOptions(quoting_style="none")
        with pyarrow.csv.CSVWriter(data, fresh.schema, write_options=options) as writer:
            while data.stat().st_size < gigabytes * 1e9:
                n_rows += 100_000
                writer.write_table(generated(100_000, n_rows))
        print(f"A CSV file of {data.stat().st_size / 1e9:.2f} GB and {n_rows:,} rows:")
        parse = min(process("-c", PARSE, data) for _ in range(2))
        train = ["train", data, "--target", "label", "-o", model]
        predict = ["predict", model, data, "-o", answers]
        for work, command in [
            ("train --plain", [*train, "--plain", "--jobs", 1]),
            ("train --plain, two threads", [*train, "--plain", "--jobs", 2]),
            ("predict, textbook", [*predict, "--jobs", 1]),
            ("train, tuned", [*train, "--jobs", 1]),
            ("predict, tuned", [*predict, "--jobs", 1]),
        ]:
            ran, fitted = process("-m", "deciban", *command), deciban.load(model)
            require(fitted.class_count_.sum() == n_rows, "rows were lost")
            require(fitted.score(fresh) > 0.8, "the model is poor")
            if command[0] == "predict":
                with answers.open("rb") as lines:
                    require(sum(1 for _ in lines) == n_rows + 1, "predictions were lost")
            remark = f"{ran.megabytes:,.0f} MB against {parse.megabytes:,.0f} MB"
            compare(work, ran.seconds, "pyarrow, only parsing", parse.seconds, remark)
