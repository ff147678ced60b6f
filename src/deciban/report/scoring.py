"""A page's form: the fields of a model's columns, and its scorer as compressed JSON."""

import base64
import json
import math
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from deciban.counts import Axis, Bins, Tokeniser
from deciban.display.html import css
from deciban.display.wording import rounded_out
from deciban.errors import DecibanError, listing
from deciban.export.texts import members, plain_forms, ranges, token_pattern
from deciban.export.writers import check_writers
from deciban.forms import Curve, Form, Linear, Lookup, TokenSum
from deciban.kernels.arrays import Floats
from deciban.kernels.tokens import INVISIBLE
from deciban.model import Scorer
from deciban.model.answers import AmountAnswers, Answers, ClassAnswers, TagAnswers
from deciban.model.distributions import INTERVAL
from deciban.model.explanations import Strength
from deciban.model.explanations.explainer import scorer_parts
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
    scorer, gaps = answers.scorer, answers.scorer.gaps
    check_writers(scorer, FORMS, KINDS, "The page")
    if vectors := listing(c.name for c in scorer.schema.used if c.stored == "matrix"):
        raise DecibanError(f"The model reads vectors, in {vectors}, which are not typed by hand.")
    names = gaps and [column.name for column in gaps.columns]
    model = {
        "kind": shown.outcomes.kind,
        "target": scorer.schema.target,
        "isWhole": not shown.fewest,
        "prior": scorer.log_prior,
        "fields": fields(shown, ranked),
        "gaps": gaps and {"columns": names, "starts": gaps.starts, "costs": gaps.costs},
        **ANSWERS[type(answers)](answers, shown),
    }

    def pack(is_full: bool) -> str:
        parts = [_part(own, factors, shown, is_full) for own, factors in scorer_parts(scorer)]
        text = _encoded(model | {"parts": parts})
        data = base64.b64encode(zlib.compress(text.encode()))
        _check_size(len(data), MOST_BYTES, "bytes")
        return data.decode()

    # Rare pairs of words and last digits are most of a large model, and change few of its answers.
    with suppress(DecibanError):
        return pack(is_full=True), True
    return pack(is_full=False), False


def _part(scorer: Scorer, factors: Floats, shown: Shareable, is_full: bool) -> dict[str, Any]:
    def written(form: Form) -> dict[str, Any]:
        form = shown.form(form, joins=is_full)
        if isinstance(form, TokenSum) and not is_full:
            scores = form.scores
            form = replace(form, scores=lambda ids: scores(ids).round(_ROUGH_DECIMALS))
        return FORMS[type(form)](form)

    each = scorer.by_columns.items()
    groups = [{"columns": key, "forms": list(map(written, own))} for key, own in each if own]
    return {"factors": factors, "offsets": scorer.offsets, "groups": groups}


def _check_size(size: int, most: int, unit: str) -> None:
    if size > most:
        raise DecibanError(f"The model is too large to embed in this page ({size:,} {unit}).")


def _numbers(values: Any) -> Any:
    """Nested lists. JSON has no infinity, so it is written as JavaScript's Number reads it."""
    cells = (array := np.asarray(values)).astype(object)
    cells[array == np.inf], cells[array == -np.inf] = "Infinity", "-Infinity"
    return cells.tolist()


_encoded = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_numbers).encode


def _axis(axis: Axis) -> dict[str, Any]:
    if isinstance(axis, Bins):
        return {"column": axis.column, "size": axis.size, "edges": axis.edges, "part": axis.part}
    _check_size(axis.size, _MOST_LEVELS, "levels")
    return {"column": axis.column, "size": axis.size, "levels": axis.levels}


def _lookup(form: Lookup) -> dict[str, Any]:
    _check_size(form.table.size, _MOST_SCORES, "scores")
    return {"type": "lookup", "axes": [*map(_axis, form.axes)], "table": form.table.ravel()}


def _curve(form: Curve) -> dict[str, Any]:
    support = form.support
    return {
        "type": "curve",
        "column": form.column,
        "pieces": [{"transform": p.transform, "shape": p.shape.T} for p in form.pieces],
        "support": _numbers([support.low, support.high]),
        "open": support.open,
        "whole": support.whole,
        "clip": None if form.clip is None else _numbers(form.clip),
        "bounds": None if form.bounds is None else form.bounds.T,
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
        "constant": form.constant,
        "required": None if required is None else [np.flatnonzero(x) for x in required],
        "tokens": measure.spell(form.counted, ids[order]),
        "table": scores[order].ravel(),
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


def _tags(answers: TagAnswers, shown: Shareable) -> dict[str, Any]:
    (every,) = set(range(len(answers.scorer.classes))) - set(answers.positions.tolist())
    own = {"positions": answers.positions, "every": every, "thresholds": answers.thresholds}
    return _named(shown) | own


def _amounts(answers: AmountAnswers, shown: Shareable) -> dict[str, Any]:
    """The quantiles of a step are its rows' own amounts, and so is the mean of a very small one."""
    steps, is_small = answers.steps, shown.outcomes.weights < shown.fewest
    means = np.where(is_small, shown.number(steps.means), steps.means)
    spans = means[:, None].repeat(len(SHARES), 1) if answers.grades else shown.number(steps.spans)
    return {
        "means": means,
        "spans": spans,
        "grades": answers.kind.names and answers.grades,
        "shares": SHARES,
        "interval": steps.widened(INTERVAL),
        "trends": list(map(asdict, answers.scorer.trends)),
        "doubts": [answers.doubt * NormalDist().inv_cdf(share) for share in INTERVAL],
    }


#: Each has its twin in `ANSWERS` of scoring.js.
ANSWERS: dict[type[Answers], Callable[[Any, Shareable], dict[str, Any]]] = {
    ClassAnswers: lambda answers, shown: _named(shown) | {"costs": answers.costs},
    TagAnswers: _tags,
    AmountAnswers: _amounts,
}


def fields(shown: Shareable, ranked: list[Strength]) -> list[Field]:
    """The columns that the model reads, strongest first, for `schemaForm` of fields.js."""
    # A column may count only in rows with gaps, by its trend, or by whether it is filled.
    scorer = shown.model.scorer()
    read = {name for part, _ in scorer_parts(scorer) for x in part.forms for name in x.columns}
    read |= {trend.column for trend in scorer.trends}
    if gaps := scorer.gaps:
        read |= {c.name for c, costs in zip(gaps.columns, gaps.costs, strict=True) if costs.any()}
    columns = [scorer.schema[name] for name in importances(ranked) if name in read]
    return [{"name": c.name, "kind": c.kind} | KINDS[c.kind](shown, c) for c in columns]


def _category(shown: Shareable, column: Column) -> Field:
    rows = shown.words(column.name)
    is_typical = max(rows.values(), default=0) >= _TYPICAL_SHARE * shown.model.n_rows
    return {"levels": sorted(rows), "start": max(rows, key=rows.__getitem__) if is_typical else ""}


def _median(spell: Callable[[Any], str], shown: Shareable, column: Column) -> Field:
    values = shown.values(column.name)
    return {"start": spell(column.traits.value(values.quantiles([0.5]).item())) if values else ""}


def _number(shown: Shareable, column: Column) -> Field:
    """Its range is where nearly all the training values lay. It starts near their median."""
    forms, values, start = shown.groups[column.name,], shown.values(column.name), ""
    ends = next((form.clip for form in forms if isinstance(form, Curve) and form.clip), None)
    if values:
        usual = values.quantiles([0.001, 0.999]) if values.fitted else values.edges[[0, -1]]
        ends, median = ends or tuple(usual.tolist()), values.quantiles([0.5]).item()
        reach = min(filter(None, [np.ptp(values.points), abs(median), 1e300]))
        start = f"{round(median, 1 - math.floor(math.log10(reach))) + 0.0:.15g}"
    start = start.replace(".", ",") if column.spelling == "comma" else start
    return {"start": start, "range": ends and rounded_out(*ends), "decimal": column.spelling}


#: Each that is no matrix has its input in `KINDS` of fields.js.
KINDS: dict[str, Callable[[Shareable, Column], Field]] = {
    "number": _number,
    "boolean": partial(_median, lambda flag: f"{flag:d}"),
    "date": partial(_median, lambda moment: f"{str(moment)[:7]}-15"),
    "time": partial(_median, lambda moment: f"{str(moment)[:2]}:00"),
    "category": _category,
    **dict.fromkeys(["address", "text", "vector", "embedding"], lambda *_: {"start": ""}),
}
