"""From scores to probabilities and a prediction, in SQL."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np

from deciban.export.sql.cells import Cells
from deciban.export.sql.dialect import Dialect, expected
from deciban.export.sql.stages import Stages, joined
from deciban.export.writers import doubts
from deciban.kernels.arrays import Floats
from deciban.model.answers import AmountAnswers, Answers, ClassAnswers, TagAnswers
from deciban.model.distributions import Trend
from deciban.model.outputs import label_array
from deciban.tables.amounts import SHARES

# PostgreSQL stops where exp, or a product with its result, would underflow.
_LEAST_SCORE = -600

#: The names of some numbers, and the function that makes the output columns of them.
Written: TypeAlias = tuple[list[str], Callable[[Sequence[str]], list[str]]]


def _shares(sql: Dialect, stages: Stages, scores: Sequence[str], log_prior: Floats) -> list[str]:
    """The name of each class's probability."""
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
    return [let(f"{odd} / {total}") for odd in odds]


def _classes(sql: Dialect, stages: Stages, scores: Sequence[str], answers: ClassAnswers) -> Written:
    let, costs, scorer = stages.let, answers.costs, answers.scorer
    shares = _shares(sql, stages, scores, scorer.log_prior)
    merits, best = shares, sql.greatest
    if costs is not None:
        merits, best = [let(expected(sql, shares, column)) for column in costs.T], sql.least
    branches = " ".join(f"WHEN {merit} THEN {position}" for position, merit in enumerate(merits))
    chosen = let(f"CASE {joined(merits, ', ', f'{best}(')} {branches} END")
    return [chosen, *shares], lambda found: [label(sql, found[0], scorer.classes), *found[1:]]


def _amounts(
    sql: Dialect, stages: Stages, scores: Sequence[str], answers: AmountAnswers
) -> Written:
    let, steps, grades = stages.let, answers.steps, answers.grades
    shares = _shares(sql, stages, scores, answers.scorer.log_prior)
    shift = _shift(Cells(sql, stages, answers.scorer.schema), answers.scorer.trends)
    mean = let(f"{expected(sql, shares, steps.means)} + {shift}")
    through = [let(joined(some)) for some in accumulate([share] for share in shares)]

    def n_true(conditions: Sequence[str]) -> str:
        return let(joined([f"CASE WHEN {x} THEN 1 ELSE 0 END" for x in conditions] or ["0"]))

    def of_step(step: str, values: Sequence[str]) -> str:
        return f"CASE {step} {' '.join(f'WHEN {at} THEN {x}' for at, x in enumerate(values))} END"

    def quantile(share: float) -> str:
        step = n_true([f"{x} < {sql.number(share)}" for x in through[:-1]])
        if grades:
            return step
        beyond = f"({of_step(step, through)} - {sql.number(share)})"
        within = let(f"1 - {beyond} / {sql.greatest}({of_step(step, shares)}, 1e-100)")
        rises = [
            f"{sql.element(rise.tolist(), step)} * "
            + sql.clipped(f"({within} - {sql.number(low)}) / {sql.number(high - low)}", 0, 1)
            for rise, (low, high) in zip(np.diff(steps.spans).T, pairwise(SHARES), strict=True)
        ]
        return let(joined([sql.element(steps.spans[:, 0].tolist(), step), *rises]))

    ends = list(map(quantile, steps.widened(answers.quantiles).tolist()))
    if not grades:
        moves = (f"{shift} + {sql.number(z)} * abs({shift})" for z in doubts(answers))
        return [mean, *(let(f"{a} + {b}") for a, b in zip(ends, moves, strict=True))], list
    nearest = n_true([f"{mean} > {sql.number((a + b) / 2)}" for a, b in pairwise(steps.means)])
    n = 2 + len(ends)
    return [mean, nearest, *ends, *shares], lambda found: [
        found[0],
        *(label(sql, position, grades) for position in found[1:n]),
        *found[n:],
    ]


def _shift(cells: Cells, trends: Sequence[Trend]) -> str:
    """What the trends add to a row's amount."""
    sql, terms = cells.sql, []
    for trend in trends:
        x = cells.read(trend.column)
        beyond = f"({x} - {sql.clipped(x, trend.low, trend.high)})"
        terms.append(f"coalesce({sql.number(trend.slope)} * {beyond}, 0)")
    return cells.stages.let(joined(terms or [sql.number(0)]))


def _tags(sql: Dialect, stages: Stages, scores: Sequence[str], answers: TagAnswers) -> Written:
    held = [sql.clipped(scores[at], _LEAST_SCORE, -_LEAST_SCORE) for at in answers.positions]
    shares = [stages.let(f"1 / (1 + exp(-{score}))") for score in held]
    separator, nothing = answers.separator, sql.text("")

    def finish(found: Sequence[str]) -> list[str]:
        given = [
            f"CASE WHEN {p} >= {sql.number(least)} THEN {sql.text(f'{separator}{tag}')} "
            f"ELSE {nothing} END"
            for p, least, tag in zip(found, answers.thresholds, answers.tags, strict=True)
        ]
        return [f"substr({joined(given, ' || ')}, {len(separator) + 1})", *found]

    return shares, finish


def label(sql: Dialect, position: str, classes: Sequence[Any]) -> str:
    """The label at a position, of the type that `deciban predict` writes."""

    def literal(value: Any) -> str:
        if isinstance(value, str):
            return sql.text(value)
        return sql.exact(value) if isinstance(value, float) else str(value).upper()

    labels = map(literal, label_array(classes).to_pylist())
    branches = " ".join(f"WHEN {at} THEN {value}" for at, value in enumerate(labels))
    return f"CASE {position} {branches} END"


ANSWERS: dict[type[Answers], Callable[[Dialect, Stages, Sequence[str], Any], Written]] = {
    ClassAnswers: _classes,
    AmountAnswers: _amounts,
    TagAnswers: _tags,
}
