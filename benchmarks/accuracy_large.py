"""Time and peak memory of `deciban train` on a generated CSV far larger than the tuning sample.

python benchmarks/accuracy_large.py SCRATCH_FOLDER [--gigabytes 2] [--words 1200]

The file has 10 numbers, 5 categories and a text of 15 words. With many more than 1,200 words,
its bigrams would pass their memory budget and be left out, which takes less memory.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

ROWS_AT_ONCE = 100_000
CLASSES = 3


def some_rows(random: np.random.Generator, n_words: int) -> pa.Table:
    labels = random.integers(0, CLASSES, ROWS_AT_ONCE)
    columns = {f"x{j}": random.normal(labels * j / 40).round(5) for j in range(10)}
    levels = pa.array([f"level{i}" for i in range(30)])
    for j in range(5):
        columns[f"c{j}"] = levels.take(random.binomial(5 * j + 5, 0.4 + 0.02 * labels))
    words = pa.array([f"w{i}" for i in range(n_words + CLASSES)])
    ranks = (n_words ** random.random((15, ROWS_AT_ONCE))).astype(int)  # Zipf's law.
    ranks += labels * (random.random(ranks.shape) < 0.2)
    columns["text"] = pc.binary_join_element_wise(*map(words.take, ranks), " ")
    return pa.table(columns | {"label": labels})


def generate(path: Path, size: float, n_words: int) -> None:
    random = np.random.default_rng(0)
    with pyarrow.csv.CSVWriter(path, some_rows(random, n_words).schema) as writer:
        while path.stat().st_size < size:
            writer.write(some_rows(random, n_words))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the file is written, and kept")
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("--words", type=int, default=1200)
    options = parser.parse_args()
    path = options.folder / f"large-{options.gigabytes:g}-{options.words}.csv"
    if not path.exists():
        generate(path, options.gigabytes * 1e9, options.words)
    program = [sys.executable, "-c", "from deciban.__main__ import main; main()"]
    start = time.perf_counter()
    child = subprocess.Popen(
        [*program, "train", path, "--target", "label", "-o", path.with_suffix(".deciban")]
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("Training failed.")
    print(
        f"{path.stat().st_size / 1e9:.2f} GB: {time.perf_counter() - start:.0f} s, "
        f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU, peak {usage.ru_maxrss / 1024:.0f} MB"
    )


if __name__ == "__main__":
    main()
