"""What a second thread gains, and what a larger problem costs."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from speed_in_memory import CONTESTS
from speed_processes import generated
from timing import best, require

from deciban import NaiveBayes, TunedNaiveBayes


def fit_and_predict(model: NaiveBayes, X: object, y: object) -> np.ndarray:
    return np.array([best(lambda: model.fit(X, y)), best(lambda: model.predict_proba(X))])


def _second_thread(name: str, estimator: type, X: object, y: object) -> None:
    # Taking turns evens out a machine whose speed drifts.
    turns = [[fit_and_predict(estimator(n_jobs=n), X, y) for n in (1, 2)] for _ in range(2)]
    one, two = np.min(turns, axis=0)
    fit, predict = one / two
    models = [estimator(n_jobs=1) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        fits = best(lambda: list(pool.map(lambda model: model.fit(X, y), models)))
        predictions = best(lambda: list(pool.map(lambda model: model.predict_proba(X), models)))
    print(
        f"{name}: a second thread makes fit {fit:.2f}x and predict {predict:.2f}x, from "
        f"{one[0]:.3g} s and {one[1]:.3g} s. Two separate jobs gain {2 * one[0] / fits:.2f}x "
        f"and {2 * one[1] / predictions:.2f}x"
    )


def threads(folder: Path) -> None:
    for name in ("text", "numpy", "arrow", "categories"):
        contest = CONTESTS[name](folder)
        _second_thread(name, NaiveBayes, contest.X, contest.y)
        if name in ("text", "categories"):
            _second_thread(f"{name}, tuned", TunedNaiveBayes, contest.X, contest.y)


def mixed(rows: int = 100_000, columns: int = 4, classes: int = 4, words: int = 10_000) -> tuple:
    """As many columns each of numbers and of categories, and one text of ten words."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, classes, rows)
    X = {f"x{j}": rng.normal(y / classes) for j in range(columns)}
    X |= {f"c{j}": np.array(list("abcdefgh"))[rng.integers(0, 8, rows)] for j in range(columns)}
    X["text"] = [" ".join(map("w{}".format, row)) for row in rng.integers(0, words, (rows, 10))]
    return X, y


def tenfold() -> None:
    model = NaiveBayes(n_jobs=1)
    usual = fit_and_predict(model, *mixed())
    for name, size in {"rows": 1_000_000, "columns": 40, "classes": 40, "words": 100_000}.items():
        fit, predict = fit_and_predict(model, *mixed(**{name: size})) / usual
        print(f"ten times the {name}: fit takes {fit:.1f} and predict {predict:.1f} times as long")


def _update_and_predict(model: NaiveBayes, serials: iter) -> None:
    for _ in range(20):
        row = {"text": [f"w1 w20 w300 new{next(serials)}"]}
        probabilities = model.partial_fit(row, ["a"]).predict_proba(row)
        require(abs(probabilities.sum() - 1) < 1e-9, "probabilities do not sum to one")


def update() -> None:
    """One new row and then one prediction, on a small vocabulary and on a large one."""
    first = generated(2000, 0).select(["text"])
    labels = np.where(np.arange(2000) % 2, "a", "b")
    for estimator in (NaiveBayes, TunedNaiveBayes):
        blank, seconds = estimator(n_jobs=1).fit(first, labels).blank(), []
        for size in (1000, 1_000_000):
            texts = [" ".join(map("w{}".format, range(i, size, 200))) for i in range(200)]
            model = blank.blank().partial_fit({"text": texts}, labels[:200])
            seconds.append(best(partial(_update_and_predict, model, iter(range(10**9)))) / 20)
        print(
            f"{estimator.__name__}: one update and prediction takes {seconds[0] * 1e3:.2f} ms on "
            f"1,000 words, and {seconds[1] / seconds[0]:.2f} times that on 1,000,000"
        )
