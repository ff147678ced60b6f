"""Accuracy, log loss, calibration error and fit time of the tuned model beside its peers.

python benchmarks/accuracy.py DATA_FOLDER            every model's figures on every suite
"""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from accuracy_peers import PEERS
from accuracy_protocol import SUITES, DataSet, data_sets, measures, splits
from threadpoolctl import threadpool_limits

import deciban

OURS = {
    "textbook": lambda data: deciban.NaiveBayes(n_jobs=1),
    "tuned": lambda data: deciban.TunedNaiveBayes(n_jobs=1),
}


def figures(make: Callable, data: DataSet, first_seed: int) -> np.ndarray:
    """Accuracy, log loss, calibration error and CPU seconds to fit, as means over the splits."""
    results = []
    for train, test, train_labels, test_labels in splits(data, first_seed):
        model = make(data)
        start = time.process_time()
        model.fit(train, train_labels)
        seconds = time.process_time() - start
        if hasattr(model, "predict_proba"):
            truth = np.searchsorted(model.classes_, test_labels)
            results.append([*measures(model.predict_proba(test), truth), seconds])
        else:
            results.append([model.score(test, test_labels), np.nan, np.nan, seconds])
    return np.mean(results, axis=0)


def show(suite: str, name: str, model: str, result: np.ndarray) -> None:
    accuracy, log_loss, calibration_error, seconds = result
    print(
        f"{suite:7}{name:18}{model:21}"
        f"{accuracy:9.4f}{log_loss:9.4f}{calibration_error:12.4f}{seconds:9.2f}",
        flush=True,
    )


def run_suite(suite: str, options: argparse.Namespace) -> None:
    wanted = options.models
    models = {
        name: make for name, make in (OURS | PEERS[suite]).items() if not wanted or name in wanted
    }
    results = {name: [] for name in models}
    for data in data_sets(options.folder, suite, options.sets):
        for name, make in models.items():
            results[name].append(figures(make, data, options.seed))
            show(suite, data.name, name, results[name][-1])
    means = {name: np.mean(rows, axis=0) for name, rows in results.items() if rows}
    for name, mean in means.items():
        show(suite, "MEAN", name, mean)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the data folder, which holds index.json")
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--sets", nargs="+", help="only these data sets")
    parser.add_argument("--models", nargs="+", help="only these models")
    parser.add_argument("--seed", type=int, default=0, help="the first split's seed")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{'suite':7}{'data':18}{'model':21} accuracy log loss calibration  seconds")
    with threadpool_limits(1):
        for suite in options.suites:
            run_suite(suite, options)


if __name__ == "__main__":
    main()
