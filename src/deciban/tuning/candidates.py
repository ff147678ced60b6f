"""The views that each column offers, with their bins cut from the sample."""

from dataclasses import replace
from typing import Any

import numpy as np

from deciban.counts import Bins
from deciban.encoders import Encoder
from deciban.errors import DecibanError, listing
from deciban.families import Discriminant, Histogram, Multinomial
from deciban.kernels.arrays import byte_lengths
from deciban.kernels.token_scores import SHAPES
from deciban.model import View
from deciban.model.declarations import declared_families, textbook_recipe
from deciban.tables import Batch, Column, Notes, Schema
from deciban.tables.amounts import Amounts
from deciban.tables.tags import Tags
from deciban.tuning.binning import Values, factors, rounded_out
from deciban.tuning.growth import affordable_order, affords_characters
from deciban.tuning.monotone import monotone_views
from deciban.tuning.rows import Rows
from deciban.tuning.settings import Settings
from deciban.views.base import Tunable
from deciban.views.cells import CellTable, LevelTable
from deciban.views.guesses import GuessedWords
from deciban.views.meaning import FittedMeaning, GuessedMeaning, Meaning
from deciban.views.ordered import ordered
from deciban.views.tags import TagCells, TagMeaning, TagTokens
from deciban.views.token_weights import TokenWeights
from deciban.views.tokens import Tokens
from deciban.views.trends import Rank, Slope

_FEWEST_BINS, _MOST_BINS, _ROWS_PER_BIN = 32, 128, 8
#: A slope stops at these quantiles, so that an outlier cannot outweigh the other columns.
_CLIP = 0.001
#: The lengths between these two add nothing to them. Each tag has a machine, and affords only one.
_RUNS_OF_CHARACTERS, _RUNS_FOR_TAGS = (3, 5), (4,)
#: With fewer rows, one bin of three could hold the neighbours of two classes and tell nothing.
_FEWEST_FOR_BINS = 10
#: Of more texts than this, as a tracker's export has, the shortest are read by their words alone.
_MOST_TEXTS = 8


def free_columns(schema: Schema, settings: Settings) -> list[Column]:
    """The columns whose views are left to tuning, in an order that is not the table's."""
    taken = {*declared_families(settings.columns, schema), *settings.monotone_in(schema)}
    return sorted((c for c in schema.used if c.name not in taken), key=lambda c: c.name)


def pairable_columns(schema: Schema, settings: Settings) -> list[Column]:
    if isinstance(schema.target_kind, Tags) or not settings.pairs:
        return []
    return [column for column in free_columns(schema, settings) if factors(column)]


def _textbook_views(schema: Schema, settings: Settings) -> list[View]:
    return sorted(textbook_recipe(schema, settings.columns, 1.0, 1).views, key=lambda v: v.columns)


def candidate_views(
    rows: Rows, growth: float, schema: Schema, settings: Settings, notes: Notes
) -> list[View]:
    """The views of every column, for `growth` times these rows."""
    declared = declared_families(settings.columns, schema)
    if declared and isinstance(schema.target_kind, Tags):
        raise DecibanError(
            f"A model of tags chooses its own views, so column {listing(declared)} cannot have a "
            "family. Declare a kind, such as number or text, in its place."
        )
    textbook = _textbook_views(schema, settings) if declared else []
    views = [view for view in textbook if view.columns[0] in declared]
    views += monotone_views(settings, schema, declared, rows.batch)
    free = free_columns(schema, settings)
    texts = [column.name for column in free if column.stored == "text"]
    minor = sorted(texts, key=lambda name: -byte_lengths(rows.batch.text(name)).sum())[_MOST_TEXTS:]
    for column in free:
        if column.name in minor and not settings.encoder:
            brief = [TagTokens()] if rows.tags else [Tokens(shape="length"), Tokens(shape="smooth")]
            views += [View(family, (column.name,)) for family in brief]
        else:
            views += column_views(column, rows, growth, schema, settings, notes)
    return views


def column_views(
    column: Column, rows: Rows, growth: float, schema: Schema, settings: Settings, notes: Notes
) -> list[View]:
    """The views of one free column, before any smoothing is chosen."""
    kind, batch = schema.target_kind, rows.batch
    for_tags, families = isinstance(kind, Tags), _of_few_labels(column, rows, settings.encoder)
    meant = [family for family in families if isinstance(family, Meaning)]
    if for_tags:
        families = [TagMeaning(width=family.width, encoder=family.encoder) for family in meant[:1]]
    if column.stored == "text":
        n_classes = len(rows.tags.matrix(batch.truth)[1] if rows.tags else np.unique(rows.codes))
        order = affordable_order(column, batch, growth, settings.ngrams, notes)
        sorts = [TokenWeights(order=n + 1) for n in range(order)]
        # Beside its meaning, a text gains too little from more than its counts to pay for it.
        is_spelled = for_tags or not meant
        wants_characters = is_spelled and settings.characters and order == settings.ngrams
        if wants_characters and affords_characters(column, batch, growth, n_classes):
            runs = _RUNS_FOR_TAGS if for_tags else _RUNS_OF_CHARACTERS
            sorts += [TokenWeights(order=n, characters=True) for n in runs]
        families += [family for sort in sorts for family in _of_tokens(sort, for_tags)]
        families += sorts * (is_spelled and settings.word_weights)
    elif column.kind == "vector" and for_tags:
        families += [TagTokens()]
    elif column.kind == "vector":
        # Which entries occur says little where most of them do, so their amounts are read too.
        for sort in (TokenWeights(weighting="unit"), TokenWeights(weighting="counts")):
            families += _of_tokens(sort, for_tags)
    elif column.stored != "matrix":
        families += _of_cells(column, batch, for_tags)
    if isinstance(kind, Amounts):
        # Trends tilt the steps, and tables give their means too.
        more = list(filter(None, map(ordered, families)))
        families = [family for family in families if not isinstance(family, Slope | Rank)] + more
    return [View(family, (column.name,)) for family in families]


def _of_tokens(sort: TokenWeights, for_tags: bool) -> list[Tunable]:
    """The readings of the counts of one sort of token."""
    if for_tags:
        return [TagTokens(order=sort.order, characters=sort.characters)]
    shapes: Any = ("sharp", "smooth") if sort.characters else ("length", *SHAPES)
    options = {name: getattr(sort, name) for name in ("order", "weighting", "characters")}
    return [Tokens(shape=shape, **options) for shape in shapes]


def _of_cells(column: Column, batch: Batch, for_tags: bool) -> list[Tunable]:
    if column.stored == "levels":
        return [TagCells() if for_tags else LevelTable()]
    n_bins = min(max(batch.n_rows // _ROWS_PER_BIN, _FEWEST_BINS), _MOST_BINS)
    # Nothing blurs the bins of tags, so they are few.
    n_bins = max(round(batch.n_rows ** (1 / 3)), 2) if for_tags else n_bins
    axes: list[Any] = [factor.axis(batch, n_bins, 0) for factor in factors(column)]
    trends: list[Tunable] = []
    if column.traits.period:
        axes = [Bins.around(column.name, column.traits.period)]
    elif not column.traits.binary and len((values := Values.of(batch, column.name)).values) > 2:
        trends = [Rank(axis=axes[0])] * (not for_tags) + [*filter(None, [_slope(values)])]
    return [*(TagCells(bins=x) if for_tags else CellTable(axes=(x,)) for x in axes), *trends]


def _slope(found: Values) -> Slope | None:
    """The standardised number, if it has a spread that a float can hold."""
    low, high = rounded_out(found.quantile(_CLIP), found.quantile(1 - _CLIP))
    if not 1e-290 < (span := high - low) < 1e290:
        return None
    shares = (found.values.clip(low, high) - low) / span
    mean = float(np.average(shares, weights=found.weights))
    deviation = float(np.average((shares - mean) ** 2, weights=found.weights)) ** 0.5
    return Slope(low=low, high=high, mean=min(low + mean * span, high), deviation=deviation * span)


def _of_few_labels(column: Column, rows: Rows, encoder: Encoder | None) -> list[Tunable]:
    """The views of an embedding or of what a text means, and those that read unlabelled rows."""
    width = column.width if column.kind == "embedding" else None
    if column.kind == "text" and encoder is not None:
        texts = (text.as_py() for text in rows.batch.text(column.name).drop_null())
        first = next(filter(str.strip, texts), None)
        width = encoder.vectors([first]).shape[1] if first else None
    if not width:
        return [GuessedWords()] if column.stored == "text" and rows.unlabelled else []
    sorts = [Meaning, FittedMeaning, *([GuessedMeaning] if rows.unlabelled else [])]
    return [sort(width=width, encoder=encoder if column.kind == "text" else None) for sort in sorts]


def cautious_views(rows: Rows, schema: Schema, settings: Settings, notes: Notes) -> list[View]:
    """For rows that are too few to tune on: the textbook's views, and those of few labels."""
    if isinstance(schema.target_kind, Tags):
        return candidate_views(rows, 1.0, schema, settings, notes)
    declared = declared_families(settings.columns, schema)
    free = {column.name for column in free_columns(schema, settings)}
    views = monotone_views(settings, schema, declared, rows.batch)
    for view in _textbook_views(schema, settings):
        column, family = schema[view.columns[0]], view.family
        if column.name not in free:
            views += [view] * (column.name in declared)
            continue
        added = _of_few_labels(column, rows, settings.encoder)
        if column.kind in Histogram.kinds and rows.size >= _FEWEST_FOR_BINS:
            family = Histogram()  # A variance from a few rows is wild.
        elif isinstance(family, Multinomial) and added:
            # Explanations list a word once only if all of a column's views cut it alike.
            family = replace(family, punctuation=True)
        kept = [] if isinstance(family, Discriminant) and added else [family]
        views += [View(own, view.columns) for own in (*kept, *added)]
    return views
