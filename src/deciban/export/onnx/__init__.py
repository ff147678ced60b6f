"""A scorer as an ONNX model, in float64 throughout."""

import json
import os

from deciban.errors import DecibanError
from deciban.export.onnx.answers import ANSWERS
from deciban.export.onnx.cells import KINDS, Cells
from deciban.export.onnx.forms import FORMS
from deciban.export.onnx.graph import Graph
from deciban.export.writers import check_writers, refuse_unwritable
from deciban.model.answers import Answers
from deciban.model.outputs import refuse_collisions
from deciban.tables import atomic_write


def to_onnx(answers: Answers, path: str | os.PathLike[str], prefix: str) -> None:
    """Write the graph that gives each row's prediction and probabilities."""
    scorer = answers.scorer
    refuse_unwritable([f"{prefix}prediction"])
    check_writers(scorer, FORMS, KINDS, "ONNX")
    g = Graph()
    cells = Cells(g, scorer.schema)
    if not cells.inputs:
        raise DecibanError("The model ignores every column, and a graph needs an input. Use one.")

    shape = g("Concat", g("Shape", cells.inputs[0], end=1), [len(scorer.classes)], axis=0)
    scores = g("Expand", scorer.bias, shape)
    for sort, forms in scorer.by_type.items():
        for term in FORMS[sort](cells, forms):
            scores = g("Add", scores, term)
    outputs, listed = ANSWERS[type(answers)](cells, scores, answers)
    refuse_collisions([prefix + name for name in outputs], cells.inputs)
    for name, output in outputs.items():
        g.output(prefix + name, *output)
    content = g.serialised({"classes": json.dumps(listed)})
    with atomic_write(path) as file:
        file.write(content)
