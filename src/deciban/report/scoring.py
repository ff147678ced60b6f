"""A page's form: the fields of a model's columns, and its scorer as compressed JSON."""

import base64
import json
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from deciban.counts import Axis, Bins, Tokeniser
from deciban.display.html import css
from deciban.display.wording import rounded_out
from deciban.errors import DecibanError
from deciban.export.texts import members, plain_forms, ranges, token_pattern
from deciban.export.writers import check_writers
from deciban.forms import Curve, Form, Linear, Lookup, TokenSum
from deciban.kernels.arrays import Floats
from deciban.kernels.tokens import INVISIBLE
from deciban.model import Model, Scorer
from deciban.model.answers import AmountAnswers, Answers, ClassAnswers, TagAnswers
from deciban.model.distributions import INTERVAL
from deciban.model.explanations import Strength, ranked_columns
from deciban.model.explanations.explainer import scorer_parts
from deciban.model.gaps import Gaps
from deciban.report.drivers import importances
from deciban.report.privacy import Shareable
from deciban.tables import Column
from deciban.tables.amounts import SHARES

#: With the pictures, the page then stays well under the 10 MB that mail servers commonly allow.
MOST_BYTES = 4_000_000
_MOST_SCORES = 2_500_000
_MOST_LEVELS = 20_000
# A text would need hundreds of words for this rounding to reach a millionth.
_TOKEN_DECIMALS = 8
_ROUGH_DECIMALS = 2
_TYPICAL_SHARE = 0.05

#: A name and a kind, the typical value to `start` with, and any `levels` or usual `range`.
Field = dict[str, Any]


def packed(shown: Shareable, answers: Answers, ranked: list[Strength]) -> tuple[str, bool]:
    """The model in base64, and whether it is there in full. A DecibanError says why not."""
    scorer = answers.scorer
    check_writers(scorer, FORMS, KINDS, "The page")
    for column in scorer.schema.used:
        if column.stored == "matrix":
            raise DecibanError(
                f"The model reads vectors, in {column.name!r}, which are not typed by hand."
            )
    model = {
        "kind": shown.outcomes.kind,
        "target": scorer.schema.target,
        "isWhole": not shown.fewest,
        "prior": _numbers(scorer.log_prior),
        "fields": _fields(shown, ranked),
        "gaps": scorer.gaps and _gaps(scorer.gaps),
        **ANSWERS[type(answers)](answers, shown),
    }

    def pack(is_full: bool) -> str:
        parts = [_part(own, factors, shown, is_full) for own, factors in scorer_parts(scorer)]
        text = json.dumps(model | {"parts": parts}, separators=(",", ":"), allow_nan=False)
        data = base64.b64encode(zlib.compress(text.encode()))
        _check_size(len(data), MOST_BYTES, "bytes")
        return data.decode()

    # Rare pairs of words and last digits are most of a large model, and change few of its answers.
    with suppress(DecibanError):
        return pack(is_full=True), True
    return pack(is_full=False), False


def _gaps(gaps: Gaps) -> dict[str, Any]:
    names = [column.name for column in gaps.columns]
    return {"columns": names, "starts": gaps.starts.tolist(), "costs": gaps.costs.tolist()}


def _part(scorer: Scorer, factors: Floats, shown: Shareable, is_full: bool) -> dict[str, Any]:
    def written(form: Form) -> dict[str, Any]:
        form = shown.form(form, joins=is_full)
        if isinstance(form, TokenSum) and not is_full:
            scores = form.scores
            form = replace(form, scores=lambda ids: scores(ids).round(_ROUGH_DECIMALS))
        return FORMS[type(form)](form)

    each = scorer.by_columns.items()
    groups = [{"columns": key, "forms": list(map(written, own))} for key, own in each if own]
    return {"factors": factors.tolist(), "offsets": _numbers(scorer.offsets), "groups": groups}


def _check_size(size: int, most: int, unit: str) -> None:
    if size > most:
        raise DecibanError(f"The model is too large to embed in this page ({size:,} {unit}).")


def _numbers(values: Any) -> Any:
    """Nested lists. JSON has no infinity, so it is written as JavaScript's Number reads it."""
    array = np.asarray(values, np.float64)
    cells = array.astype(object)
    cells[array == np.inf], cells[array == -np.inf] = "Infinity", "-Infinity"
    return cells.tolist()


def _axis(axis: Axis) -> dict[str, Any]:
    if isinstance(axis, Bins):
        return {"column": axis.column, "size": axis.size, "edges": axis.edges, "part": axis.part}
    return {"column": axis.column, "size": axis.size, "levels": axis.levels}


def _lookup(form: Lookup) -> dict[str, Any]:
    _check_size(form.table.size, _MOST_SCORES, "scores")
    _check_size(max(axis.size for axis in form.axes), _MOST_LEVELS, "levels")
    axes = list(map(_axis, form.axes))
    return {"type": "lookup", "axes": axes, "table": _numbers(form.table.ravel())}


def _curve(form: Curve) -> dict[str, Any]:
    support = form.support
    return {
        "type": "curve",
        "column": form.column,
        "pieces": [{"transform": p.transform, "shape": p.shape.T.tolist()} for p in form.pieces],
        "support": _numbers([support.low, support.high]),
        "open": support.open,
        "whole": support.whole,
        "clip": None if form.clip is None else _numbers(form.clip),
        "bounds": None if form.bounds is None else _numbers(form.bounds.T),
    }


def _patterns(tokeniser: Tokeniser) -> dict[str, str]:
    """The library's own classes of characters, since a browser's Unicode may be another."""
    escape, is_plain = r"\u{{{:x}}}".format, tokeniser.version > 1
    return {
        "invisible": f"[{ranges(members(INVISIBLE), escape) if is_plain else ''}]",
        "compatible": f"[{ranges(''.join(plain_forms()), escape) if is_plain else ''}]",
        "token": token_pattern(tokeniser, escape, normalised=True),
    }


def _tokens(form: TokenSum) -> dict[str, Any]:
    measure, ids = form.measure, form.known_ids()
    _check_size(len(ids) * len(form.counted.rows), _MOST_SCORES, "scores")
    scores = form.scores(ids)
    # Only differences between classes matter, and zeros and runs of equal rows compress well.
    largest = np.nan_to_num(scores.max(axis=1, keepdims=True), neginf=0.0)
    scores = (scores - largest).round(_TOKEN_DECIMALS)
    order = np.lexsort(scores.T)
    required = None if form.required is None else form.required[ids[order]].T
    return {
        "type": "tokens",
        "column": measure.column,
        **_patterns(measure.tokeniser),
        "stopWords": measure.tokeniser.stop_words,
        "joiner": measure.tokeniser.joiner,
        "order": measure.order,
        "byWord": form.has_words,
        "within": form.within and _patterns(form.within) | {"stopWords": form.within.stop_words},
        "once": measure.weighting != "counts",
        "power": form.power,
        "constant": None if form.constant is None else _numbers(form.constant),
        "required": None if required is None else [np.flatnonzero(x).tolist() for x in required],
        "tokens": measure.spell(form.counted, ids[order]),
        "table": _numbers(scores[order].ravel()),
    }


#: Each has its twin in `FORMS` of scoring.js.
FORMS: dict[type[Form], Callable[[Any], dict[str, Any]]] = {
    Curve: _curve,
    Linear: lambda form: {},  # Its kind, or its encoder, is refused before it is written.
    Lookup: _lookup,
    TokenSum: _tokens,
}


def _named(shown: Shareable) -> dict[str, Any]:
    outcomes = shown.outcomes
    labels, colours = list(map(str, outcomes.labels)), list(map(css, outcomes.colours))
    return {"labels": labels, "names": outcomes.names, "colours": colours}


def _classes(answers: ClassAnswers, shown: Shareable) -> dict[str, Any]:
    return _named(shown) | {"costs": None if answers.costs is None else answers.costs.tolist()}


def _tags(answers: TagAnswers, shown: Shareable) -> dict[str, Any]:
    positions = answers.positions.tolist()
    (every,) = set(range(len(answers.scorer.classes))) - set(positions)
    thresholds = answers.thresholds.tolist()
    return _named(shown) | {"positions": positions, "every": every, "thresholds": thresholds}


def _amounts(answers: AmountAnswers, shown: Shareable) -> dict[str, Any]:
    """The quantiles of a step are its rows' own amounts, and so is the mean of a very small one."""
    steps, is_small = answers.steps, shown.outcomes.weights < shown.fewest
    means = np.where(is_small, shown.number(steps.means), steps.means)
    spans = means[:, None].repeat(len(SHARES), 1) if answers.grades else shown.number(steps.spans)
    return {
        "means": means.tolist(),
        "spans": spans.tolist(),
        "grades": answers.kind.names and answers.grades,
        "shares": SHARES,
        "interval": steps.widened(INTERVAL).tolist(),
        "trends": list(map(asdict, answers.scorer.trends)),
        "doubts": [answers.doubt * NormalDist().inv_cdf(share) for share in INTERVAL],
    }


#: Each has its twin in `ANSWERS` of scoring.js.
ANSWERS: dict[type[Answers], Callable[[Any, Shareable], dict[str, Any]]] = {
    ClassAnswers: _classes,
    TagAnswers: _tags,
    AmountAnswers: _amounts,
}


def fields(model: Model) -> list[Field]:
    """The columns that the model reads, strongest first, for `schemaForm` of fields.js."""
    return _fields(Shareable(model), ranked_columns(model))


def _fields(shown: Shareable, ranked: list[Strength]) -> list[Field]:
    readers: dict[str, list[Form]] = {name: [] for name in importances(ranked)}
    for names, forms in shown.groups.items():
        for name in names:
            readers[name] += forms
    # A column may count only in rows with gaps, by its trend, or by whether it is filled.
    scorer = shown.model.scorer()
    asked = {trend.column for trend in scorer.trends}
    for part, _ in scorer_parts(scorer):
        for form in part.forms:
            readers |= {name: [shown.form(form)] for name in form.columns if not readers[name]}
    if gaps := scorer.gaps:
        asked |= {c.name for c, costs in zip(gaps.columns, gaps.costs, strict=True) if costs.any()}
    columns = [shown.model.schema[name] for name, own in readers.items() if own or name in asked]
    return [
        {"name": c.name, "kind": c.kind} | KINDS[c.kind](shown, c, readers[c.name]) for c in columns
    ]


def _category(shown: Shareable, column: Column, forms: list[Form]) -> Field:
    model, rows = shown.model, dict[str, float]()
    for form in forms:
        items = next(form.items(model.schema, model.counts), None)
        for level, total in shown.level_rows(column.name, form.axes, items and items.counts):
            rows[level] = max(total, rows.get(level, 0.0))
    if not forms:  # Only whether it is filled counts, so any level will do to start with.
        rows = dict.fromkeys(sorted(shown.words(column.name)), model.n_rows)
    is_typical = max(rows.values(), default=0) >= _TYPICAL_SHARE * model.n_rows
    return {"levels": sorted(rows), "start": max(rows, key=rows.__getitem__) if is_typical else ""}


def _median(spell: Callable[[Column, float, Floats], str]) -> Callable[..., Field]:
    def field(shown: Shareable, column: Column, forms: list[Form]) -> Field:
        if (values := shown.values(column.name)) is None:
            return {"start": ""}
        return {"start": spell(column, float(values.quantiles([0.5])[0]), values.points)}

    return field


def _tidy(column: Column, value: float, points: Floats) -> str:
    """The value, rounded to about a hundredth of the range."""
    reach = float(points[-1] - points[0]) or abs(value) or 1.0
    digits = 1 - int(np.floor(np.log10(min(reach, abs(value) or reach, 1e300))))
    text = f"{round(value, digits) + 0.0:.15g}"
    return text.replace(".", ",") if column.spelling == "comma" else text


def _number(shown: Shareable, column: Column, forms: list[Form]) -> Field:
    """Its range is where nearly all the training values lay."""
    ends = next((form.clip for form in forms if isinstance(form, Curve) and form.clip), None)
    if ends is None and (values := shown.values(column.name)) is not None:
        low, high = values.quantiles([0.001, 0.999]) if values.fitted else values.edges[[0, -1]]
        ends = float(low), float(high)
    found = {"range": ends and rounded_out(*ends), "decimal": column.spelling}
    return _median(_tidy)(shown, column, forms) | found


#: Each that is no matrix has its input in `KINDS` of fields.js.
KINDS: dict[str, Callable[[Shareable, Column, list[Form]], Field]] = {
    "number": _number,
    "boolean": _median(lambda column, x, _: f"{x:.0f}"),
    "date": _median(lambda column, x, _: f"{str(column.traits.value(x))[:7]}-15"),
    "time": _median(lambda column, x, _: f"{str(column.traits.value(x))[:2]}:00"),
    "category": _category,
    **dict.fromkeys(["address", "text", "vector", "embedding"], lambda *_: {"start": ""}),
}
