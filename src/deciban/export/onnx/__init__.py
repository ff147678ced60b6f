"""A scorer as an ONNX model, in float64 throughout."""

import json
import os

import numpy as np

from deciban.errors import DecibanError
from deciban.export.onnx.cells import KINDS, Cells
from deciban.export.onnx.forms import FORMS
from deciban.export.onnx.graph import Graph
from deciban.export.writers import check_writers, refuse_unwritable
from deciban.kernels.arrays import Floats
from deciban.model import Scorer
from deciban.model.outputs import label_array, refuse_collisions
from deciban.tables import atomic_write


def to_onnx(
    scorer: Scorer, costs: Floats | None, path: str | os.PathLike[str], prefix: str
) -> None:
    """Write the graph that gives each row's prediction and probabilities."""
    prediction, probabilities = f"{prefix}prediction", f"{prefix}probabilities"
    refuse_unwritable([prediction])
    check_writers(scorer, FORMS, KINDS, "ONNX")
    g = Graph()
    cells = Cells(g, scorer.schema)
    refuse_collisions([prediction, probabilities], cells.inputs)
    if not cells.inputs:
        raise DecibanError("The model ignores every column, and a graph needs an input. Use one.")

    shape = g("Concat", g("Shape", cells.inputs[0], end=1), [len(scorer.classes)], axis=0)
    scores = g("Expand", scorer.bias, shape)
    for sort, forms in scorer.by_type.items():
        for term in FORMS[sort](cells, forms):
            scores = g("Add", scores, term)
    shares = _shares(cells, scores, scorer.log_prior)
    if costs is None:
        chosen = g("ArgMax", shares, axis=1, keepdims=0)
    else:
        chosen = g("ArgMin", g("MatMul", shares, costs), axis=1, keepdims=0)

    listed = label_array(scorer.classes).to_pylist()
    labels = np.array(listed, object if isinstance(listed[0], str) else None)
    g.output(prediction, g("Gather", labels, chosen, axis=0), labels.dtype)
    g.output(probabilities, shares, np.float64, len(labels))
    content = g.serialised({"classes": json.dumps(listed)})
    with atomic_write(path) as file:
        file.write(content)


def _shares(cells: Cells, scores: str, log_prior: Floats) -> str:
    """The probabilities, which are the prior where the largest score is not finite."""
    g = cells.graph
    top = g("ReduceMax", g("Where", g("IsNaN", scores), np.inf, scores), [1])
    odds = g("Where", cells.is_finite(top), g("Exp", g("Sub", scores, top)), np.exp(log_prior))
    return g("Div", odds, g("ReduceSum", odds, [1]))
