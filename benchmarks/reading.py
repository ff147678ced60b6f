"""How fast tables are read and typed, beside Arrow alone, and how that grows with their size.

    python benchmarks/reading.py [DATA_FOLDER] [--megabytes 2000]

Times are CPU seconds on one thread. Each file is read in a process of its own, for its peak memory.
"""

import argparse
import gzip
import io
import json
import multiprocessing
import resource
import sys
import tempfile
import time
import timeit
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from deciban.errors import DecibanError
from deciban.tables import Notes, Reading, as_source, infer_schema, row_reader
from deciban.tables.inference import under_schema

NUMBERS = [f"n{i}" for i in range(10)]
CATEGORIES = [f"c{i}" for i in range(5)]


def generated(n_rows):
    """Ten numbers, five categories, a text and a label."""
    rng = np.random.default_rng(0)
    words = np.array([f"word{i}" + "," * (i % 50 == 0) for i in range(5000)])
    return pa.table(
        {name: rng.normal(size=n_rows).round(5) for name in NUMBERS}
        | {name: rng.choice([f"level{i}" for i in range(20)], n_rows) for name in CATEGORIES}
        | {"text": [" ".join(row) for row in rng.choice(words, (n_rows, 10))]}
        | {"y": rng.choice(["a", "b", "c"], n_rows)}
    )


def write(path, times):
    """A file of the same 10,000 rows, so many times over."""
    table = generated(10_000)
    if path.suffix == ".parquet":
        import pyarrow.parquet as pq

        return pq.write_table(pa.concat_tables([table] * times), path)
    if path.suffix == ".xlsx":
        import openpyxl

        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in [table.column_names] + [list(r.values()) for r in table.to_pylist()] * times:
            sheet.append(row)
        return book.save(path)
    header, rows = "", table.to_pandas().to_csv(index=False, header=False)
    if path.suffix == ".csv":
        header = ",".join(table.column_names) + "\n"
    elif path.suffix == ".jsonl":
        rows = "".join(json.dumps(row) + "\n" for row in table.to_pylist())
    else:
        rows = table.to_pandas().to_csv(index=False, header=False, quoting=2)
        sorts = {name: "real" if name in NUMBERS else "string" for name in table.column_names}
        header = "".join(f"@attribute {name} {sort}\n" for name, sort in sorts.items()) + "@data\n"
    with path.open("w") as file:
        file.writelines([header] + [rows] * times)


def read_typed(X, y="y"):
    """The rows are read as a first fit reads them, with the kinds of the whole columns."""

    def count(source, schema, notes):
        return sum(batch.n_rows for batch in Reading(source, schema, notes, y))

    return under_schema(as_source(X), lambda s, notes: infer_schema(s, None, notes, y), count)[0]


def read_with_arrow(path):
    """The same work by pyarrow.csv: numbers parsed, and categories dictionary-encoded."""
    types = dict.fromkeys([*CATEGORIES, "y"], pa.dictionary(pa.int32(), pa.string()))
    batches = pa.csv.open_csv(
        path,
        pa.csv.ReadOptions(use_threads=False),
        pa.csv.ParseOptions(newlines_in_values=True),
        pa.csv.ConvertOptions(column_types=types),
    )
    return sum(batch.num_rows for batch in batches)


def cpu_time(work, repeats=3):
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeats))


def measure(function, *arguments):
    seconds = cpu_time(lambda: function(*arguments), repeats=1)
    unit = 1 if sys.platform == "darwin" else 1024
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def apart(function, *arguments):
    """The seconds and peak megabytes of a call in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, function, *arguments).result()


def large_file(folder, megabytes):
    path = folder / "large.csv"
    apart(write, path, max(1, round(megabytes / 2.1)))
    ours, arrow = apart(read_typed, path), apart(read_with_arrow, path)
    print(
        f"CSV of {path.stat().st_size / 1e6:,.0f} MB: {ours[0]:.1f} s and {ours[1]:.0f} MB; "
        f"pyarrow.csv {arrow[0]:.1f} s and {arrow[1]:.0f} MB; {ours[0] / arrow[0]:.2f}x its time"
    )
    path.unlink()


def tenfold(folder):
    for suffix, times in {"csv": 20, "parquet": 20, "jsonl": 5, "arff": 5, "xlsx": 1}.items():
        path, results = folder / f"rows.{suffix}", []
        for size in (times, 10 * times):
            apart(write, path, size)
            results.append(apart(read_typed, path))
        (seconds, peak), (more_seconds, more_peak) = results
        print(
            f"{suffix}, {times * 10_000:,} rows and ten times as many: "
            f"{seconds:.2f} to {more_seconds:.2f} s ({more_seconds / seconds:.1f}x), "
            f"{peak:.0f} to {more_peak:.0f} MB ({more_peak / peak:.1f}x)"
        )
        path.unlink()


def write_oversized(folder):
    """Small files whose 3,000 cells share a string of 2 MB, and a header of 42 million commas."""
    import openpyxl
    import pyarrow.parquet as pq

    text, labels = "ab " * 700_000, ["a", "b"] * 1500
    rows = pa.table({"x": pa.DictionaryArray.from_arrays([0] * 3000, [text]), "y": labels})
    options = {"compression": "zstd", "dictionary_pagesize_limit": 1 << 24, "store_schema": False}
    pq.write_table(rows, folder / "oversized.parquet", **options)
    book = openpyxl.Workbook()
    for row in [("x", "y"), *((1, label) for label in labels)]:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    with (
        zipfile.ZipFile(saved) as old,
        zipfile.ZipFile(folder / "oversized.xlsx", "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in set(old.namelist()) - {"xl/sharedStrings.xml"}:
            new.writestr(name, old.read(name).replace(b't="n"><v>1<', b't="s"><v>0<'))
        new.writestr("xl/sharedStrings.xml", f"<sst><si><t>{text}</t></si></sst>")
    (folder / "oversized.csv.gz").write_bytes(gzip.compress(b"y" + b"," * 42_000_000 + b"\n1,2\n"))


def read_or_refuse(path):
    try:
        read_typed(path)
    except DecibanError as error:
        print(error)


def oversized(folder):
    apart(write_oversized, folder)
    for path in sorted(folder.glob("oversized.*")):
        seconds, peak = apart(read_or_refuse, path)
        print(f"{path.name}, {path.stat().st_size:,} bytes: {seconds:.1f} s and {peak:.0f} MB")


def in_memory():
    import pandas as pd

    rng = np.random.default_rng(0)
    levels = np.array([f"level{i}" for i in range(20)])
    codes, y = rng.integers(0, 20, (500_000, 20)), rng.integers(0, 3, 500_000)
    for dtype, cells, name in [
        ("str", levels, "str"),
        ("object", levels.astype(object), "objects, one for each level"),
        ("object", levels, "objects, one for each cell"),
    ]:
        frame = pd.DataFrame(cells[codes], dtype=dtype).add_prefix("c")
        ours = cpu_time(lambda frame=frame: read_typed(frame, y))
        arrow = cpu_time(lambda f=frame: [pa.array(f[c]).dictionary_encode() for c in f])
        print(f"500,000 x 20 categories, pandas {name}: {ours:.2f} s, {ours / arrow:.2f}x Arrow's")
    table = generated(1000).drop_columns("y")
    read_row, row = row_reader(infer_schema(as_source(table), None, Notes())), table.to_pylist()[0]
    seconds = cpu_time(lambda: [read_row(row) for _ in range(10_000)])
    print(f"One row of {len(row)} cells: {seconds * 100:.1f} µs")


def real_files(data):
    for entry in json.loads((data / "index.json").read_text())["datasets"]:
        if entry["name"] in ("titanic", "adult", "clothing_reviews"):
            seconds = cpu_time(lambda e=entry: read_typed(data / e["path"], e["target"]))
            print(f"{entry['name']}, {entry['rows']:,} rows: {seconds * 1000:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--megabytes", type=int, default=2000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        large_file(Path(folder), arguments.megabytes)
        tenfold(Path(folder))
        oversized(Path(folder))
    in_memory()
    if arguments.data:
        real_files(arguments.data)


if __name__ == "__main__":
    main()
