"""Predictions and explanations, as the server gives them."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from deciban.estimators import Estimator
from deciban.serve.rows import Row, completed, numbered
from deciban.tables.reading import row_batch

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
