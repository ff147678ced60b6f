"""Adding the scores of numbers, and turning scores into probabilities."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import deciban.kernels.compiled.numbers as compiled
from deciban.kernels.arrays import Floats, typed

# One row's scores are lists, since a call of numpy costs more than its sums.

#: From a finite x and the bytes of one shape, the scores that `add_parabolas` would add.
parabola_one: Callable[[float, bytes], list[float]] = compiled.parabola_one
#: The sum of some sequences of a given length.
sum_one: Callable[[list[Any], int], list[float]] = compiled.sum_one
#: The probabilities, which are NaN unless the largest score is finite.
softmax_one: Callable[[list[float]], list[float]] = compiled.softmax_one


def add_parabolas(columns: Sequence[Floats] | Floats, shapes: Floats, scores: Floats) -> bool:
    """To `scores` (rows, classes), add constant + slope·d - (scale·d)² with d = x - centre.

    `shapes` is (columns, 4, classes): centre, constant, slope and scale. A value that is not
    finite adds nothing. `columns` may be the transpose of a row-major matrix. The result is true
    only if every value was found to be finite, which may spare the caller a pass over them.
    """
    return bool(compiled.add_parabolas(columns, typed(shapes, np.float64), scores))


def softmax(scores: Floats) -> Floats:
    """Probabilities in proportion to exp(scores), which are spoilt. A row needs a finite score."""
    scores = np.ascontiguousarray(scores, np.float64)
    compiled.normalise(scores, as_logs=True)
    compiled.normalise(np.exp(scores, out=scores), as_logs=False)
    return scores
