"""Predictions and explanations for the rows of a request, each read by itself."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Any, TypeAlias

import numpy as np
from msgspec import Meta, Struct

from deciban.errors import DecibanError, DecibanWarning, listing
from deciban.estimators import Estimator
from deciban.tables import Notes, Schema
from deciban.tables.names import Finder
from deciban.tables.reading import row_batch

Row: TypeAlias = dict[str, str | int | float | bool | list[str | float | None] | None]

_NOTES: ContextVar[Notes | None] = ContextVar("notes", default=None)


def collect_warnings() -> None:
    """From now on, a warning about a row joins that row's notes."""
    show = warnings.showwarning

    def collect(message: Any, category: type[Warning], *more: Any, **named: Any) -> None:
        if not issubclass(category, DecibanWarning):
            show(message, category, *more, **named)
        elif notes := _NOTES.get():
            notes.add(str(message))

    warnings.simplefilter("always", DecibanWarning)
    warnings.showwarning = collect


@contextmanager
def numbered(number: int) -> Iterator[Notes]:
    """The notes on one row. An error says which row it is about."""
    previous = _NOTES.set(notes := Notes())
    try:
        yield notes
    except DecibanError as error:
        raise DecibanError(f"Row {number:,}: {error}") from None
    finally:
        _NOTES.reset(previous)


def completed(row: Row, schema: Schema, notes: Notes) -> Row:
    """The row, with the columns that it lacks as missing cells."""
    names = schema.input_names if schema.spread else [column.name for column in schema.used]
    if all(map(row.__contains__, names)):
        return row
    finder = Finder(list(row), "the row")
    absent = [name for name in names if finder.find(name) is None]
    if len(absent) == len(names):
        raise DecibanError(f"It has none of the model's columns. Give {listing(names)}.")
    if absent:
        notes.add(f"The row has no {listing(absent)}, which counted as missing.")
    return row | dict.fromkeys(absent)


MOST_ROWS, MOST_EXPLAINED = 10_000, 1000

Share = Annotated[float, Meta(ge=0, le=1)]


class Query(Struct, forbid_unknown_fields=True):
    """Rows to predict. Below either minimum, a row's prediction is null."""

    rows: Annotated[list[Row], Meta(max_length=MOST_ROWS)]
    min_confidence: Share | None = None
    min_familiarity: Share | None = None


class Question(Struct, forbid_unknown_fields=True):
    """Rows to explain: by default all the evidence for each prediction against its runner-up."""

    rows: Annotated[list[Row], Meta(max_length=MOST_EXPLAINED)]
    label: str | int | float | bool | None = None
    against: str | int | float | bool | None = None
    top: Annotated[int, Meta(ge=1, le=100_000)] | None = None


def predictions(model: Estimator, query: Query) -> list[dict[str, Any]]:
    scorer, read, found = model.scorer_, model.model_.read_row, []
    answers = model.answers()
    if query.min_confidence or query.min_familiarity:
        _ = model.decide  # Only a model of classes can abstain, and the others say so.
    for number, row in enumerate(query.rows, 1):
        with numbered(number) as notes:
            row = completed(row, scorer.schema, notes)
            by_class = scorer.probabilities_one(read(row, notes))
            answer = answers.record(np.array([*by_class.values()]))
            if query.min_confidence and by_class[answer["prediction"]] < query.min_confidence:
                answer["prediction"] = None
            if query.min_familiarity:
                batch = row_batch(row, scorer.schema, notes)
                answer["familiarity"] = familiar = model.model_.familiarity(batch).item()
                if familiar < query.min_familiarity:
                    answer["prediction"] = None
        found.append(answer | {"notes": notes.messages()})
    return found


def explanations(model: Estimator, question: Question) -> list[dict[str, Any]]:
    scorer, found = model.scorer_, []
    explainer = model.explainer(question.label, question.against)
    for number, row in enumerate(question.rows, 1):
        with numbered(number) as notes:
            batch = row_batch(completed(row, scorer.schema, notes), scorer.schema, notes)
            (why,) = explainer.explanations(batch, notes)
        extras = {"texts": why.texts, "notes": notes.messages()}
        found.append({"row": number, **why.to_json(question.top), **extras})
    return found
