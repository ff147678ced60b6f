"""The time to build a report, and its size, on four data sets that each stretch the page.

    python benchmarks/reports.py DATA_FOLDER OUTPUT_FOLDER [NAME ...]

A tuned model learns 70% of the rows, and the report measures it on the rest.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np

from deciban import DecibanWarning, TunedNaiveBayes, load, read
from deciban.report import write_report

NAMES = ("titanic", "clothing_reviews", "banking77", "grants")


def main(data: Path, output: Path, names: list[str]) -> None:
    index = {x["name"]: x for x in json.loads((data / "index.json").read_text())["datasets"]}
    warnings.simplefilter("ignore", DecibanWarning)
    output.mkdir(parents=True, exist_ok=True)
    print("| Data set | CPU seconds | Megabytes | Form |\n|---|---|---|---|")
    for name in names:
        about = index[name]
        source = read(data / about["path"])
        rows = np.random.default_rng(0).permutation(about["rows"])
        train, test = np.split(rows, [len(rows) * 7 // 10])
        saved, page = output / f"{name}.deciban", output / f"{name}.html"
        if not saved.exists():
            unused = {*about["leak_columns"], *about["id_columns"], "split"} & set(source.names)
            model = TunedNaiveBayes(columns=dict.fromkeys(unused, "ignore"), n_jobs=1)
            model.fit(source.take(train), about["target"]).save(saved)
        started = time.process_time()
        write_report(load(saved), page, source.take(test))
        seconds, form = time.process_time() - started, 'id="model"' in page.read_text("utf-8")
        size = page.stat().st_size / 1e6
        print(f"| {name} | {seconds:.1f} | {size:.2f} | {'yes' if form else 'too large'} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or list(NAMES))
