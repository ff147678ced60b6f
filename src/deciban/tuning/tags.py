"""Tuning a model of tags: for each tag, the weights of the views, a bias and a threshold."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from deciban.counts import Bins
from deciban.counts.ledger import row_fingerprints
from deciban.errors import DecibanError, listing
from deciban.families import Family
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.model import Model, Recipe, Tuning, View
from deciban.model.counting import counter
from deciban.model.declarations import declared_families
from deciban.model.tagging import logistic
from deciban.progress import announce
from deciban.tables import Batch, Column, Notes, Schema
from deciban.tables.tags import Tags
from deciban.tuning.binning import Values
from deciban.tuning.folds import random_folds
from deciban.tuning.growth import affordable_order, affords_characters
from deciban.tuning.meaning import meaning_views
from deciban.tuning.rows import Rows
from deciban.tuning.sample import Sample
from deciban.tuning.steps import Count, Settings
from deciban.tuning.tag_evidence import Lesson, Line, Shared, lines
from deciban.tuning.views import column_views
from deciban.views.base import LeftOut
from deciban.views.cells import CellTable
from deciban.views.tags import TagCells, TagMeaning, TagTokens, tag_shares
from deciban.views.trends import Slope

#: In typical rows of the tag.
_SHRINKAGE_OF_TOKENS, _SHRINKAGE_OF_CELLS = 2.0, 1.0
_RUNS_OF_CHARACTERS = (4,)
_FOLDS, _FOLDS_OF_MANY, _MANY_ROWS = 5, 3, 5000
#: Tags are tuned in blocks of so many scores, and each on its most telling views.
_SCORES_AT_ONCE, _MOST_TAGS_AT_ONCE, _MOST_VIEWS = 20_000_000, 32, 40
#: How firmly a tag's weights are held to those that suit all tags, and those to the cautious ones.
_TYING, _CAUTIOUS_WEIGHT = 4.0, 0.5
_POOLED_ROWS, _MOST_STEPS = 200_000, 25
_FEWEST_ROWS, _MOST_REPEATED = 5, 20_000
_LEAST_THRESHOLD, _USUAL_THRESHOLD = 0.1, 0.5


def train_tags(
    sample: Sample, count: Count, schema: Schema, settings: Settings, notes: Notes
) -> Model:
    """Tune on the sample. `count` is called unless it holds every row."""
    kind, batch = schema.target_kind, _in_order(sample.batch, schema)
    assert isinstance(kind, Tags)
    if declared := declared_families(settings.columns, schema):
        raise DecibanError(
            f"A model of tags chooses its own views, so column {listing(declared)} cannot have a "
            "family. Declare a kind, such as number or text, in its place."
        )
    announce("Choosing views")
    totals = np.ones(batch.n_rows) if batch.weights is None else batch.weights
    unit, growth = float(np.median(totals)), sample.n_seen / sample.batch.n_rows
    rows = LeftOut(batch, np.zeros(batch.n_rows, np.intp), totals, totals / totals.mean(), unit)
    views = [
        View(family, (column.name,))
        for column in schema.used
        for family in _families(column, rows, growth, settings, notes)
    ]
    counts = counter(schema, Recipe(tuple(views)))(batch)
    tagged, tags = kind.matrix(batch.truth)
    if not tags:
        raise DecibanError("No row has a tag. Check the target.")
    n_folds = _FOLDS if batch.n_rows < _MANY_ROWS else _FOLDS_OF_MANY
    positions, folds = counts.positions(tags), random_folds(batch, schema, settings, n_folds)
    shares = tag_shares(counts)[positions]
    lesson = Lesson(
        schema, counts, rows, folds, tags, tagged.astype("f4").tocsc(), shares, settings.seed
    )
    found = list(lines(views, lesson))
    rows.cache.clear()
    batch.cache.clear()
    weights, thresholds = _weighed(found, lesson)
    if rare := [t for t, n in zip(tags, tagged.sum(axis=0), strict=True) if n < _FEWEST_ROWS]:
        notes.add(
            f"Too few rows have {listing(rare)} to tune on ({_FEWEST_ROWS} are needed), so the "
            "probabilities there are rough."
        )
    # The class of all rows scores 0, and the others in the mean do for a tag that comes later.
    by_class = np.zeros((len(counts.classes), len(found) + 1))
    by_class[positions] = weights
    views = [
        replace(view, weights=tuple(own.tolist()))
        for line, own in zip(found, by_class.T, strict=False)
        for view in line.finished()
    ]
    keys = counts.keys
    del found, lesson
    if not sample.is_whole:
        counts = count(Recipe(tuple(views)))
    sizes = counts.weights[counts.positions(keys)]
    biases = by_class[:, -1] + np.log(sizes / sizes.sum())
    tuning = Tuning(tuple(keys), tuple(sizes.tolist()), tuple(biases.tolist()))
    kind = msgspec.structs.replace(
        kind, thresholds=tuple(sorted(zip(tags, thresholds, strict=True)))
    )
    return Model(replace(schema, target_kind=kind), Recipe(tuple(views), tuning), counts)


def _in_order(batch: Batch, schema: Schema) -> Batch:
    """The rows in an order that only their cells decide. Small whole weights become repeats."""
    weights, rows = batch.weights, np.arange(batch.n_rows)
    if weights is not None and not (weights % 1).any() and weights.sum() <= _MOST_REPEATED:
        batch, rows = replace(batch, weights=None), rows.repeat(weights.astype(np.intp))
    assert isinstance(schema.target_kind, Tags)
    tagged = schema.target_kind.matrix(batch.truth)[0]
    tags = tagged @ np.arange(1, tagged.shape[1] + 1) ** 3
    return batch.take(rows[np.lexsort((tags[rows], row_fingerprints(batch, schema.used)[rows]))])


def _families(
    column: Column, rows: LeftOut, growth: float, settings: Settings, notes: Notes
) -> Iterator[Family]:
    batch = rows.batch
    for view in meaning_views(column, Rows(batch, rows.amounts, rows.weights), settings.encoder)[
        :1
    ]:
        meant: Any = view.family
        yield TagMeaning(width=meant.width, encoder=meant.encoder)
    if column.traits.bag:
        n_orders = affordable_order(column, batch, growth, settings.ngrams, notes)
        sorts = [(n + 1, False) for n in range(n_orders if column.stored == "text" else 1)]
        if column.stored == "text" and settings.characters:
            sorts += [
                (n, True) for n in _RUNS_OF_CHARACTERS if affords_characters(column, batch, growth)
            ]
        for order, characters in sorts:
            family = TagTokens(shrinkage=1.0, order=order, characters=characters)
            lengths = np.diff(
                family.tokens.measures(column)[0].bags(batch.take(slice(1000)))[0].starts
            )
            scale = rows.unit / float(np.sqrt(max(lengths.mean(), 1)))
            yield replace(family, shrinkage=_SHRINKAGE_OF_TOKENS * scale)
            if column.stored == "text" and settings.word_weights:
                yield family.tokens
        return
    shrinkage = _SHRINKAGE_OF_CELLS * rows.unit
    if column.stored == "levels":
        yield TagCells(shrinkage=shrinkage)
        return
    for usual in (view.family for view in column_views(column, batch, 1)):
        if isinstance(usual, Slope):
            yield usual
        elif isinstance(usual, CellTable) and isinstance(bins := usual.axes[0], Bins):
            if column.traits.continuous and not (bins.part or bins.cyclic):
                # Nothing blurs these bins, so they are few.
                n_bins = max(round(batch.n_rows ** (1 / 3)), 2)
                bins = Bins(column.name, Values.of(batch, column.name).edges(n_bins))
            yield TagCells(shrinkage=shrinkage, bins=bins)


def _weighed(found: list[Line], lesson: Lesson) -> tuple[Floats, list[float]]:
    """Each tag's weights and then its bias, (tags, lines + 1); and its threshold."""
    n_tags, row_weights = len(lesson.tags), lesson.rows.weights.astype(np.float32)
    size = _SCORES_AT_ONCE // (len(row_weights) * (len(found) + 1))
    n_blocks = -(-n_tags // min(max(size, 1), _MOST_TAGS_AT_ONCE))
    signed = np.array([isinstance(line, Shared) for line in found] + [True])
    log_odds = np.log(lesson.shares) - np.log1p(-lesson.shares)
    weights, thresholds = np.zeros((n_tags, len(signed))), np.zeros(n_tags)
    usual = _CAUTIOUS_WEIGHT * ~signed * (len(found) <= _MOST_VIEWS) / np.sqrt(len(signed))
    for block in range(n_blocks):
        announce("Weighing", block / n_blocks)
        # Each block has common tags and rare ones, so the first can speak for all.
        tags = np.argsort(-lesson.shares, kind="stable")[block::n_blocks]
        evidence = np.ones((len(tags), len(signed), len(row_weights)), np.float32)
        for at, line in enumerate(found):
            evidence[:, at] = line.held_out(tags)
        truth = lesson.tagged[:, tags].T.toarray() > 0
        if not block and len(found) <= _MOST_VIEWS:
            usual = _pooled(evidence, truth, log_odds[tags], row_weights, usual, signed)
        for tag, x, y in zip(tags, evidence, truth, strict=True):
            used = _most_telling(x, y, signed)
            x, start = x[used], usual[used]
            weights[tag, used] = _fit(x, y, log_odds[tag], row_weights, start, signed[used])
            scores = log_odds[tag] + weights[tag, used] @ x
            thresholds[tag] = _threshold(logistic(scores), y, row_weights)
    return weights, thresholds.tolist()


def _pooled(
    evidence: Any, truth: Flags, log_odds: Floats, row_weights: Any, start: Floats, signed: Flags
) -> Floats:
    """The weights that suit several tags at once. A trend suits each tag in its own way."""
    kept = np.flatnonzero(~signed | (np.arange(len(signed)) == len(signed) - 1))
    step = -(-truth.size // _POOLED_ROWS)
    tags, rows = np.nonzero(truth | (np.arange(truth.shape[1]) % step == 0))
    y, found = truth[tags, rows], np.zeros(len(signed))
    weights = row_weights[rows] * np.where(y, 1, step).astype(np.float32)
    x = evidence[tags, :, rows].T[kept]
    found[kept] = _fit(x, y, log_odds[tags], weights, start[kept], signed[kept])
    return found


def _most_telling(x: Any, y: Flags, signed: Flags) -> Ints:
    """The lines that go best with the tag, and the constant."""
    if len(x) <= _MOST_VIEWS + 1:
        return np.arange(len(x))
    fit = (x[:-1] @ (y - y.mean())) / x[:-1].std(axis=1).clip(1e-9)
    best = np.argsort(-np.where(signed[:-1], np.abs(fit), fit), kind="stable")[:_MOST_VIEWS]
    return np.append(best, len(x) - 1)


def _fit(x: Any, y: Flags, base: Any, weights: Any, usual: Floats, signed: Flags) -> Floats:
    """Logistic regression by Newton's method, held near `usual`. Only the `signed` go below 0."""
    tying, lowest = np.append(np.full(len(x) - 1, _TYING), 0.1), np.where(signed, -np.inf, 0)
    base, signs = np.asarray(base, np.float32), np.where(y, -1, 1).astype(np.float32)

    def loss(w: Floats) -> tuple[float, Any]:
        margins = (signs * (base + w.astype(np.float32) @ x)).clip(-30, 30)
        odds = np.exp(margins)
        total = float((np.log1p(odds) * weights).sum(dtype=float) + tying @ (w - usual) ** 2 / 2)
        return total, odds / (1 + odds)

    found = usual
    now, errors = loss(found)
    for _ in range(_MOST_STEPS):
        gradient = x @ (signs * errors * weights) + tying * (found - usual)
        hessian = (x * (errors * (1 - errors) * weights)) @ x.T + np.diag(tying)
        free, step = (found > lowest) | (gradient < 0), np.zeros(len(x))
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        for length in 0.4 ** np.arange(8):
            moved = np.maximum(found - length * step, lowest)
            if (tried := loss(moved))[0] < now:
                break
        else:
            break
        gain, found, (now, errors) = now - tried[0], moved, tried
        if gain < 0.02:
            break
    return found


def _threshold(p: Floats, y: Flags, weights: Any) -> float:
    """Half the best F1 on held-out rows, which for calibrated probabilities gives that F1.

    It varies less than the very threshold that did best. A tag that nothing predicts would then
    go on every row, so it keeps the usual threshold.
    """
    order = np.argsort(-p)
    found, given = (
        np.cumsum((weights * y)[order], dtype=float),
        np.cumsum(weights[order], dtype=float),
    )
    f1 = 2 * found / (given + found[-1])
    if y.sum() < _FEWEST_ROWS or f1.max() < f1[-1] + 0.05:
        return _USUAL_THRESHOLD
    return max(float(f1.max()) / 2, _LEAST_THRESHOLD)
