"""One fit of the weights: smooth the views, screen them, weigh them, and add pairs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from deciban.counts import Counts
from deciban.model import Model, Recipe, View
from deciban.progress import announce
from deciban.tables import Column, Schema
from deciban.tuning.cross_fitting import held_apart
from deciban.tuning.held_out import with_held_out
from deciban.tuning.pairs import PairSearch
from deciban.tuning.rows import Rows
from deciban.tuning.stacking import Stacker, is_shared
from deciban.tuning.token_weights import with_token_weights
from deciban.tuning.views import factors
from deciban.views.base import Evidence, LeftOut, Tunable
from deciban.views.cells import Shrunk
from deciban.views.token_weights import TokenWeights

#: The memory for the evidence, which is four bytes for each view, class and row.
EVIDENCE_BYTES = 512 << 20
#: Solving for the weights costs the cube of this.
MOST_VIEWS = 900
#: Before the rows would be cut to fewer than this, the views are.
_ROWS_WORTH_KEEPING = 10_000
#: Where memory would leave a class fewer rows than this, all classes get the same weights.
_ROWS_PER_CLASS = 5
#: Those are so few that more rows than this would not improve them.
_ROWS_FOR_COMMON_WEIGHTS = 3000
_PAIRS_PER_ROUND = 16
_FALLBACK, _ROUGH, _FINE = 1e-2, 1e-3, 2e-4
#: Chance does not matter if it could explain less than this loss, or this share of the loss saved.
_NEGLIGIBLE_LOSS, _NEGLIGIBLE_SHARE = 0.01, 0.1


@dataclass(frozen=True)
class Fit:
    """A model, and whether it had so few rows for its weights that chance may flatter it."""

    model: Model
    is_doubtful: bool = False


def smoothed(
    view: View, schema: Schema, counts: Counts, rows: LeftOut
) -> tuple[View, float | None]:
    """The view with its best smoothing, and the log likelihood that it gains alone if known."""
    if not isinstance(view.family, Tunable):
        return view, None
    if rows.groups is not None and isinstance(view.family, Shrunk):
        counts, rows = held_apart(view, schema, counts, rows)
    family, gain = view.family.smoothed(schema[view.columns[0]], counts, rows)
    return replace(view, family=family), gain


def _screened(views: Sequence[View], gains: Sequence[float | None], most: int) -> list[View]:
    """The views of the columns that gain most. Texts and declared families always stay."""
    by_columns: dict[tuple[str, ...], float] = {}
    for view, gain in zip(views, gains, strict=True):
        if gain is not None:
            by_columns[view.columns] = max(gain, by_columns.get(view.columns, -math.inf))
    ranked = sorted(views, key=lambda view: -by_columns.get(view.columns, math.inf))
    n_unranked = sum(view.columns not in by_columns for view in views)
    n_columns = MOST_VIEWS // 3
    best = set(sorted(by_columns, key=lambda columns: -by_columns[columns])[:n_columns])
    kept = [view for view in ranked if view.columns in best or view.columns not in by_columns]
    return kept[: max(most, n_unranked)]


def fit_recipe(
    views: Sequence[View],
    schema: Schema,
    counts: Counts,
    rows: Rows,
    seed: int,
    pairs: int = 0,
    pairable: Sequence[Column] = (),
) -> Fit:
    """Weigh the views on rows that the counts include, all of whose classes have rows.

    Up to `pairs` groups of the `pairable` columns are added. They are counted on `rows`, into
    `counts`, so both must then hold the same rows.
    """
    line_bytes = 4 * (len(counts.classes) if len(counts.classes) > 2 else 1)
    pairs = min(pairs, len(pairable) ** 3 * 4)
    room = EVIDENCE_BYTES // (line_bytes * min(rows.batch.n_rows, _ROWS_WORTH_KEEPING))
    most = min(len(views), MOST_VIEWS, max(room - pairs, 16))
    affordable = max(EVIDENCE_BYTES // (line_bytes * (most + pairs + 1)), 100)
    common = affordable < min(rows.batch.n_rows, _ROWS_PER_CLASS * len(counts.classes))
    if common:
        pairs, n_rows = 0, EVIDENCE_BYTES // (line_bytes * (most + 1))
        left_out = rows.left_out(counts).at_most(min(n_rows, _ROWS_FOR_COMMON_WEIGHTS), seed)
    else:
        left_out = rows.at_most(affordable, seed).left_out(counts)
    if common:
        views = [view for view in views if not isinstance(view.family, TokenWeights)]
    views = with_token_weights(views, schema, counts, left_out, seed)
    found = [smoothed(view, schema, counts, left_out) for view in views]
    views = [view for view, _ in found]
    taken = _screened(views, [gain for _, gain in found], most)
    stacker = Stacker(schema, counts, left_out, len(taken) + pairs, common)
    for view in taken:
        if not (common and is_shared(view)):
            stacker.add(view)
    left_out.cache.clear()
    probabilities = stacker.settle(_ROUGH)
    joint = _add_pairs(stacker, probabilities, rows, pairs, pairable) if pairs else []
    probabilities = stacker.fit(_FINE)
    hidden, saved = stacker.optimism(probabilities, len(views) + len(joint))
    recipe = stacker.recipe([*views, *joint])
    recipe = with_held_out(recipe, stacker.held_out(probabilities, len(joint)))
    del probabilities
    recipe = _with_fallbacks(recipe, stacker, [*views, *joint])
    # A column's own views stay even at weight zero, so that retuning can call on their counts.
    useful = (view for view in recipe.views if len(view.columns) == 1 or any(view.weights or ()))
    doubtful = rows.groups is not None or hidden > max(_NEGLIGIBLE_LOSS, _NEGLIGIBLE_SHARE * saved)
    return Fit(Model(schema, replace(recipe, views=tuple(useful)), counts), doubtful)


def _with_fallbacks(recipe: Recipe, stacker: Stacker, views: Sequence[View]) -> Recipe:
    """The recipe of these views, with the weights that they would have without those of words."""
    if not any(isinstance(view.family, TokenWeights) for view in views):
        return recipe
    stacker.set_aside(TokenWeights)
    stacker.fit(_FALLBACK)
    pairs = zip(recipe.views, stacker.recipe(views).views, strict=True)
    return replace(recipe, views=tuple(replace(v, fallback=alone.weights) for v, alone in pairs))


def _add_pairs(
    stacker: Stacker, probabilities: Evidence, rows: Rows, most: int, pairable: Sequence[Column]
) -> list[View]:
    importance = stacker.importance()
    ranked = sorted(pairable, key=lambda column: -importance.get(column.name, 0.0))
    search = PairSearch([f for column in ranked for f in factors(column)], stacker.rows.batch)
    added: list[View] = []
    for _ in range(math.ceil(most / _PAIRS_PER_ROUND)):
        if added:
            probabilities = stacker.fit(_ROUGH)
        announce("Pairing", len(added) / most)
        problem, room = stacker.problem(), min(_PAIRS_PER_ROUND, most - len(added))
        errors, curvatures = problem.errors(probabilities), problem.curvatures(probabilities)
        views = search.best(errors.astype(np.float64), curvatures.astype(np.float64), room)
        if not views:
            break
        measures = [measure for view in views for measure in view.measures(stacker.schema)]
        stacker.counts.statistics.update(Counts.of(rows.batch, measures).statistics)
        for view in views:
            added.append(smoothed(view, stacker.schema, stacker.counts, stacker.rows)[0])
            stacker.add(added[-1])
    return added
