"""What tuning adds for few labels: views of meaning, descriptions, and unlabelled rows."""

from dataclasses import replace
from itertools import islice

import numpy as np

from deciban.counts import Counts
from deciban.encoders import Encoder
from deciban.model import View
from deciban.tables import Batch, Column, Schema
from deciban.tuning.fitting import smoothed
from deciban.tuning.rows import Rows
from deciban.views.meaning import FittedMeaning, GuessedMeaning, Meaning


def meaning_views(column: Column, rows: Rows, encoder: Encoder | None) -> list[View]:
    """The views of an embedding or, given an encoder, of what a text means."""
    width = column.width
    if column.kind == "embedding":
        encoder = None
    elif column.kind != "text" or encoder is None:
        return []
    else:
        texts = (text.as_py() for text in rows.batch.text(column.name).drop_null())
        first = list(islice(filter(str.strip, texts), 1))
        width = encoder.vectors(first).shape[1] if first else None
    sorts = [Meaning, FittedMeaning, *([GuessedMeaning] if rows.unlabelled else [])]
    return [View(sort(width=width, encoder=encoder), (column.name,)) for sort in sorts if width]


def with_descriptions(rows: Rows | None, described: Batch | None) -> Rows:
    """The rows and then the descriptions, which are learned from but judge no model."""
    if described is None:
        assert rows is not None
        return rows
    ones = np.ones(described.n_rows)
    if rows is None:
        return Rows(described, ones, 0 * ones)
    amounts = ones if described.weights is None else described.weights
    batch = Batch.concat(
        [replace(rows.batch, weights=rows.totals), replace(described, weights=amounts)]
    )
    alone = batch.n_rows + np.arange(len(ones))
    return replace(
        rows,
        batch=batch,
        copies=np.append(rows.copies, ones),
        weights=np.append(rows.weights, 0 * ones),
        groups=None if rows.groups is None else np.append(rows.groups, alone),
        kept=None if rows.kept is None else np.append(rows.kept, ones),
    )


def untested(views: list[View], schema: Schema, counts: Counts, rows: Rows) -> list[View]:
    """The views of meaning for too few rows to tune on. Only the best of each column counts."""
    left_out = rows.left_out(counts)
    if np.bincount(left_out.labels).min() < 2:
        # A class's only row cannot be held out.
        left_out = replace(left_out, weights=0 * left_out.weights)
    fitted = [smoothed(view, schema, counts, left_out)[0] for view in views]
    best = {
        view.columns: view
        for view in fitted
        if not isinstance(view.family, GuessedMeaning)
        or view.family.left_out(schema[view.columns[0]], counts, left_out).any()
        or not left_out.weights.any()
    }
    return [replace(view, weights=(float(view is best[view.columns]),)) for view in fitted]
