"""From scores to probabilities and a prediction, in SQL."""

import math
from collections.abc import Sequence
from typing import Any

from deciban.export.sql.dialect import Dialect
from deciban.export.sql.stages import Stages, joined
from deciban.kernels.arrays import Floats
from deciban.model.outputs import label_array

# PostgreSQL stops where exp, or a product with its result, would underflow.
_LEAST_SCORE = -600


def answers(
    sql: Dialect, stages: Stages, scores: Sequence[str], log_prior: Floats, costs: Floats | None
) -> list[str]:
    """The names of the chosen class's position, and of each class's probability."""
    let = stages.let
    top = let(joined(scores, ", ", f"{sql.greatest}("))
    odds = [
        let(
            f"CASE WHEN abs({top}) < {sql.number(math.inf)} "
            f"THEN CASE WHEN {score} - {top} > {_LEAST_SCORE} THEN exp({score} - {top}) ELSE 0 END "
            f"ELSE {sql.number(math.exp(prior))} END"
        )
        for score, prior in zip(scores, log_prior, strict=True)
    ]
    total = let(joined(odds))
    shares = [let(f"{odd} / {total}") for odd in odds]
    merits, best = shares, sql.greatest
    if costs is not None:
        merits, best = [let(_expected(sql, shares, column)) for column in costs.T], sql.least
    branches = " ".join(f"WHEN {merit} THEN {position}" for position, merit in enumerate(merits))
    return [let(f"CASE {joined(merits, ', ', f'{best}(')} {branches} END"), *shares]


def _expected(sql: Dialect, shares: Sequence[str], costs: Floats) -> str:
    return joined([f"{p} * {sql.number(cost)}" for p, cost in zip(shares, costs, strict=True)])


def label(sql: Dialect, position: str, classes: Sequence[Any]) -> str:
    """The label at a position, of the type that `deciban predict` writes."""

    def literal(value: Any) -> str:
        if isinstance(value, str):
            return sql.text(value)
        return sql.exact(value) if isinstance(value, float) else str(value).upper()

    labels = map(literal, label_array(classes).to_pylist())
    branches = " ".join(f"WHEN {at} THEN {value}" for at, value in enumerate(labels))
    return f"CASE {position} {branches} END"
