"""A scorer as an ONNX model, in float64 throughout."""

import json
import os
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from deciban.errors import DecibanError
from deciban.export.onnx.cells import KINDS, Cells
from deciban.export.onnx.forms import FORMS, raw_scores
from deciban.export.onnx.graph import Graph
from deciban.export.writers import check_writers, doubts, refuse_unwritable
from deciban.kernels.arrays import Floats
from deciban.model.answers import AmountAnswers, Answers, ClassAnswers, TagAnswers
from deciban.model.outputs import label_array, refuse_collisions
from deciban.tables import atomic_write
from deciban.tables.amounts import SHARES


def to_onnx(answers: Answers, path: str | os.PathLike[str], prefix: str) -> None:
    """Write the graph that gives each row's prediction and probabilities."""
    scorer = answers.scorer
    refuse_unwritable([f"{prefix}prediction"])
    check_writers(scorer, FORMS, KINDS, "ONNX")
    g = Graph()
    cells = Cells(g, scorer.schema)
    if not cells.inputs:
        raise DecibanError("The model ignores every column, and a graph needs an input. Use one.")

    scores = raw_scores(cells, scorer)
    outputs, listed = ANSWERS[type(answers)](cells, scores, answers)
    refuse_collisions([prefix + name for name in outputs], cells.inputs)
    for name, output in outputs.items():
        g.output(prefix + name, *output)
    content = g.serialised({"classes": json.dumps(listed)})
    with atomic_write(path) as file:
        file.write(content)


#: By name, each output's value, type and width; and what the columns of `probabilities` stand for.
Written: TypeAlias = tuple[dict[str, tuple[Any, ...]], list[Any]]


def _shares(cells: Cells, scores: str, log_prior: Floats) -> str:
    """The probabilities, which are the prior where the largest score is not finite."""
    g = cells.graph
    top = g("ReduceMax", g("Where", g("IsNaN", scores), np.inf, scores), [1])
    odds = g("Where", cells.is_finite(top), g("Exp", g("Sub", scores, top)), np.exp(log_prior))
    return g("Div", odds, g("ReduceSum", odds, [1]))


def _classes(cells: Cells, scores: str, answers: ClassAnswers) -> Written:
    g, shares = cells.graph, _shares(cells, scores, answers.scorer.log_prior)
    if answers.costs is None:
        chosen = g("ArgMax", shares, axis=1, keepdims=0)
    else:
        chosen = g("ArgMin", g("MatMul", shares, answers.costs), axis=1, keepdims=0)
    listed = label_array(answers.scorer.classes).to_pylist()
    labels = np.array(listed, object if isinstance(listed[0], str) else None)
    prediction = g("Gather", labels, chosen, axis=0), labels.dtype
    return {"prediction": prediction, "probabilities": (shares, np.float64, len(labels))}, listed


def _amounts(cells: Cells, scores: str, answers: AmountAnswers) -> Written:
    g, steps = cells.graph, answers.steps
    shares = _shares(cells, scores, answers.scorer.log_prior)
    through = g("CumSum", shares, np.int64(1))

    def quantile(share: float) -> str:
        below = g.cast(g("Less", g("Slice", through, [0], [-1], [1]), share), np.int64)
        step = g("ReduceSum", below, [1])
        own, end = (g("GatherElements", x, step, axis=1) for x in (shares, through))
        within = g("Sub", 1.0, g("Div", g("Sub", end, share), g("Max", own, 1e-100)))
        parts = g("Div", g("Sub", within, np.array(SHARES[:-1])), np.diff(SHARES))
        step = g("Squeeze", step, [1])
        rises = g("Mul", g("Gather", np.diff(steps.spans), step), g("Clip", parts, 0.0, 1.0))
        return g("Add", g("Gather", steps.spans[:, :1], step), g("ReduceSum", rises, [1]))

    ends = g("Concat", *map(quantile, steps.widened(answers.quantiles)), axis=1)
    mean = g("ReduceSum", g("Mul", shares, steps.means), [1])
    shift = g.constant(0.0)
    for trend in answers.scorer.trends:
        x = g.column(cells.read(trend.column))
        move = g(
            "Mul",
            g("Sub", x, g("Clip", x, float(trend.low), float(trend.high))),
            float(trend.slope),
        )
        shift = g("Add", shift, g("Where", g("IsNaN", x), 0.0, move))
    ends = g("Add", ends, g("Add", shift, g("Mul", g("Abs", shift), doubts(answers))))
    outputs = {
        "prediction": (g("Squeeze", g("Add", mean, shift), [1]), np.float64),
        "interval": (ends, np.float64, len(answers.quantiles)),
        "probabilities": (shares, np.float64, len(steps.means)),
    }
    return outputs, answers.grades or steps.means.tolist()


def _tags(cells: Cells, scores: str, answers: TagAnswers) -> Written:
    g, n_tags = cells.graph, len(answers.tags)
    odds_against = g("Exp", g("Neg", g("Gather", scores, answers.positions, axis=1)))
    shares = g("Div", 1.0, g("Add", 1.0, odds_against))
    chosen = g.cast(g("GreaterOrEqual", shares, answers.thresholds), np.int64)
    outputs = {
        "prediction": (chosen, np.int64, n_tags),
        "probabilities": (shares, np.float64, n_tags),
    }
    return outputs, answers.tags


ANSWERS: dict[type[Answers], Callable[[Cells, str, Any], Written]] = {
    ClassAnswers: _classes,
    AmountAnswers: _amounts,
    TagAnswers: _tags,
}
