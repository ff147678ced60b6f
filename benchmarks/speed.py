"""Speed and memory beside peers, on one thread unless stated. A ratio above 1 is in our favour.

python benchmarks/speed.py DATA_FOLDER [--only PART...]
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import pyarrow
import speed_in_memory
import speed_peers
import speed_processes
import speed_scaling
from threadpoolctl import threadpool_limits


def first_runs(folder: Path) -> None:
    for name in ("documents", "numpy", "categories"):
        speed_in_memory.first_runs(folder, name)


PARTS = {name: partial(speed_in_memory.run, name=name) for name in speed_in_memory.CONTESTS} | {
    "first-runs": first_runs,
    "one-text": lambda folder: speed_processes.one_text(),
    "one-row": speed_peers.one_row,
    "tuned-text": speed_peers.tuned_text,
    "meaning": speed_peers.meaning,
    "tuned-tables": speed_peers.tuned_tables,
    "small-file": speed_processes.small_file,
    "large-file": lambda folder: speed_processes.large_file(2.0),
    "threads": speed_scaling.threads,
    "tenfold": lambda folder: speed_scaling.tenfold(),
    "update": lambda folder: speed_scaling.update(),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the data folder, which holds index.json")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART")
    options = parser.parse_args()
    if not (options.folder / "index.json").is_file():
        parser.error(f"{options.folder} holds no index.json. Give the folder of data sets.")
    warnings.simplefilter("ignore")
    pyarrow.set_cpu_count(1)
    with threadpool_limits(1):
        for name in options.only:
            PARTS[name](options.folder)


if __name__ == "__main__":
    main()
