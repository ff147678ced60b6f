"""Adding the scores of numbers, and turning scores into probabilities."""

from collections.abc import Sequence

import numpy as np

from deciban.kernels.arrays import Floats
from deciban.kernels.choice import use_compiled

_SECONDS_PER_SCORE = 1e-8


def add_parabolas(columns: Sequence[Floats] | Floats, shapes: Floats, scores: Floats) -> bool:
    """To `scores` (rows, classes), add constant + slope·d - (scale·d)² with d = x - centre.

    `shapes` is (columns, 4, classes): centre, constant, slope and scale. A value that is not
    finite adds nothing. `columns` may be the transpose of a row-major matrix. The result is true
    only if every value was found to be finite, which may spare the caller a pass over them.
    """
    if use_compiled(
        "scores._add_across", len(columns) * scores.size * _SECONDS_PER_SCORE, same_bits=False
    ):
        from deciban.kernels.compiled import scores as compiled

        return compiled.add_parabolas(columns, shapes, scores)
    by_class = np.zeros(scores.shape[::-1])
    for x, (centre, constant, slope, scale) in zip(columns, shapes[..., None], strict=True):
        with np.errstate(over="ignore", invalid="ignore"):
            d = x - centre
            by_class += np.where(np.isfinite(x), constant + slope * d - (scale * d) ** 2, 0.0)
    scores += by_class.T
    return False


def softmax(scores: Floats) -> Floats:
    """Probabilities in proportion to exp(scores), in place. Each row needs a finite score."""
    if use_compiled("scores.divide_by_sum", scores.size * 3 * _SECONDS_PER_SCORE):
        from deciban.kernels.compiled import scores as compiled

        compiled.subtract_largest(scores)
        compiled.divide_by_sum(np.exp(scores, out=scores))
        return scores
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(scores, out=scores)
    # cumsum adds from left to right, as the kernel does.
    scores /= np.cumsum(scores, axis=1)[:, -1:]
    return scores
