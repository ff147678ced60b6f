"""Rows to learn or to forget, as a request gives them."""

import json
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta, Struct

from deciban.errors import DecibanError, suggestion
from deciban.estimators import Estimator
from deciban.serve.answers import Row, numbered
from deciban.tables.labels import as_known
from deciban.tables.schema import TargetKind
from deciban.tables.tags import Tags

Action: TypeAlias = Literal["learn", "forget"]
MOST_ROWS = 1000


class Feedback(Struct, forbid_unknown_fields=True):
    """Rows, and the label of each: a class, an amount or a list of tags."""

    rows: Annotated[list[Row], Meta(min_length=1, max_length=MOST_ROWS)]
    labels: list[str | int | float | bool | list[str | int]]


def changed(model: Estimator, action: str, feedback: Feedback, new_classes: bool) -> Estimator:
    """The model after all of a change, made aside. It is refused unless the model can answer."""
    rows, labels, counts = feedback.rows, feedback.labels, model.model_.counts
    kind = model.model_.schema.target_kind
    if len(rows) != len(labels):
        raise DecibanError(
            f"There are {len(rows):,} rows and {len(labels):,} labels. Give each row one label."
        )
    if isinstance(kind, Tags):
        labels = [label if isinstance(label, str) else json.dumps(label) for label in labels]
    classes = [found for label in labels for found in _classes(label, kind)]
    known = [*model.model_.shown.values()]
    for label, at in zip(classes, counts.positions(as_known(classes, counts.classes)), strict=True):
        if at < 0 and not (new_classes and action == "learn"):
            raise DecibanError(
                f"The label {label!r} is no class of the model. {suggestion(label, known)}"
                + " To add classes, start the server with --new-classes." * (action == "learn")
            )
    model, losses = model.snapshot(), list[str]()
    change = model.partial_fit if action == "learn" else model.forget
    # One at a time, so that a row is read in the same way when it is forgotten among others.
    for number, (row, label) in enumerate(zip(rows, labels, strict=True), 1):
        with numbered(number) as lost:
            change([row], [label])
        losses += [f"Row {number:,}: {message}" for message in lost.messages()]
    _ = model.scorer_
    # The last row's notes also say what the whole model now calls for.
    advice = [note for note in model.notes_ if not any(note in x for x in lost.messages())]
    return model.publish(model.model_, losses + advice)


def _classes(label: Any, kind: TargetKind) -> list[Any]:
    """The classes that a label could add to the model."""
    if isinstance(kind, Tags):
        return kind.tags_in(label)
    if isinstance(label, list):
        raise DecibanError("A label is a list, and the model predicts no tags. Give one value.")
    if isinstance(label, str) and not label.strip():
        raise DecibanError("A label is empty. Give each row its own.")
    if kind is not None and not kind.names and isinstance(label, str | bool):
        raise DecibanError(f"The label {label!r} is no number. Write an amount without quotes.")
    return [label] if kind is None or (kind.are_grades and not kind.names) else []
