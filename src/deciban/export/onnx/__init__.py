"""A scorer as an ONNX model, in float64 throughout."""

import json
import os
from typing import Any

import numpy as np

from deciban.errors import DecibanError
from deciban.export.cells import refuse_unwritable
from deciban.export.onnx.cells import Cells
from deciban.export.onnx.graph import Graph, as_array
from deciban.export.writers import FORMS, check_writers
from deciban.model.answers import AmountAnswers, Answers, TagAnswers, label_array, refuse_collisions
from deciban.tables.atomic import atomic_write


def to_onnx(answers: Answers, path: str | os.PathLike[str], prefix: str) -> None:
    """Write the graph that gives each row's prediction and probabilities."""
    refuse_unwritable([f"{prefix}prediction"])
    check_writers(answers.scorer, FORMS, vars(Cells), "ONNX")
    writer = Cells(g := Graph(), answers.scorer)
    if not writer.inputs:
        raise DecibanError("The model ignores every column, and a graph needs an input. Use one.")
    prediction, p, interval = writer.outputs(answers)
    outputs: dict[str, tuple[Any, ...]] = {}
    if isinstance(answers, TagAnswers):
        listed = answers.tags
        outputs["prediction"] = prediction.astype(np.int64), np.int64, len(listed)
    elif isinstance(answers, AmountAnswers):
        listed = answers.grades or answers.steps.means.tolist()
        outputs["prediction"] = prediction.flat(), np.float64
        outputs["interval"] = g("Concat", *interval, axis=1), np.float64, len(interval)
    else:
        listed = label_array(answers.scorer.classes).to_pylist()
        outputs["prediction"] = prediction.rows_of(listed), as_array(listed).dtype
    outputs["probabilities"] = p, np.float64, len(listed)
    refuse_collisions([prefix + name for name in outputs], list(writer.inputs))
    for name, (value, dtype, *width) in outputs.items():
        g.output(prefix + name, value, dtype, ["rows", *width])
    content = g.serialised({"classes": json.dumps(listed)})
    with atomic_write(path) as file:
        file.write(content)
