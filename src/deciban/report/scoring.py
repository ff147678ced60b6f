"""A scorer as compressed JSON, for the page's form to score rows with."""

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
from deciban.errors import DecibanError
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
from deciban.model.gaps import Gaps
from deciban.report.fields import KINDS, fields_of
from deciban.report.privacy import Shareable
from deciban.tables.amounts import SHARES

#: With the pictures, the page then stays well under the 10 MB that mail servers commonly allow.
MOST_BYTES = 4_000_000
_MOST_SCORES = 2_500_000
_MOST_LEVELS = 20_000
# A text would need hundreds of words for this rounding to reach a millionth.
_TOKEN_DECIMALS = 8
_ROUGH_DECIMALS = 2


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
        "fields": fields_of(shown, ranked),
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
