"""Predictions and explanations, as the server gives them."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from deciban.estimators import Estimator
from deciban.model.explanations import Explainer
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
    for number, row in enumerate(query.rows, 1):
        with numbered(number) as notes:
            row = completed(row, scorer.schema, notes)
            by_class = scorer.probabilities_one(read(row, notes))
            chosen = max(by_class, key=by_class.__getitem__)
            if model.costs is not None:
                chosen = scorer.classes[model.choose(np.array([[*by_class.values()]]))[0]]
            answer = {
                "prediction": chosen if by_class[chosen] >= (query.min_confidence or 0) else None,
                "probabilities": {str(label): p for label, p in by_class.items()},
            }
            if query.min_familiarity:
                batch = row_batch(row, scorer.schema, notes)
                answer["familiarity"] = familiar = model.model_.familiarity(batch).item()
                if familiar < query.min_familiarity:
                    answer["prediction"] = None
        found.append(answer | {"notes": notes.messages()})
    return found


def explanations(model: Estimator, question: Question) -> list[dict[str, Any]]:
    scorer, found = model.scorer_, []
    explainer = Explainer(scorer, model.costs, question.label, question.against)
    for number, row in enumerate(question.rows, 1):
        with numbered(number) as notes:
            batch = row_batch(completed(row, scorer.schema, notes), scorer.schema, notes)
            (why,) = explainer.explanations(batch, notes)
        extras = {"texts": why.texts, "notes": notes.messages()}
        found.append({"row": number, **why.to_json(question.top), **extras})
    return found
