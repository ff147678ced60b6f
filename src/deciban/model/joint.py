"""The textbook model as one distribution over labels and rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from deciban.errors import DecibanError
from deciban.families.options import whole
from deciban.families.values import generator
from deciban.kernels.arrays import Floats, Ints
from deciban.model.decisions import Priors, position
from deciban.model.fitted import Model
from deciban.tables import Batch, Column, Notes, Schema

# The years 1 to 9999, in seconds since 1970.
_DATES = (-62_135_596_800, 253_402_300_799)


def _check_distribution(model: Model) -> None:
    for view in model.recipe.views:
        if not view.family.is_distribution:
            raise DecibanError(f"Column {view.columns[0]!r}: {view.family.no_distribution()}")


def joint_scores(model: Model, priors: Priors) -> Callable[[Batch, Notes], Floats]:
    """The function that gives log P(row, class) for a batch: (rows, classes)."""
    _check_distribution(model)
    scorer = model.scorer(priors)
    # The scorer leaves out what is the same in every class, and a joint probability needs it.
    forms = [form for view in model.recipe.views for form in view.forms(model.schema, model.counts)]
    complete = replace(scorer, forms=tuple(forms))

    def scores(batch: Batch, notes: Notes) -> Floats:
        found = complete.raw_scores(batch, notes)
        for form in forms:
            form.add_shared(batch, found)
        return found

    return scores


def sample_rows(
    model: Model, priors: Priors, n: int, random_state: Any, label: Any = None
) -> tuple[Any, Ints]:
    """Random rows, in the layout of the training data, and the position of each one's class."""
    _check_distribution(model)
    n, rng, counts = whole(n, "n"), generator(random_state), model.counts
    shares = np.exp(model.scorer(priors).log_prior)
    if label is not None:
        shares = np.eye(1, len(shares), position(label, counts.classes, "label"))[0]
    labels = rng.choice(len(shares), n, p=shares / shares.sum())
    sizes = np.bincount(labels, minlength=len(shares)).tolist()
    # Cells are drawn class by class, and this puts them back in the order of the labels.
    order = np.argsort(np.argsort(labels, kind="stable"))
    columns: dict[str, Any] = {column.name: np.full(n, None) for column in model.schema.columns}
    for view in model.recipe.views:
        column = model.schema[view.columns[0]]
        if parts := view.family.draw(column, counts, sizes, rng):
            columns[column.name] = _joined(column, parts)[order]
    return _table(model.schema, columns), labels


def _joined(column: Column, parts: list[Any]) -> Any:
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, format="csr")
    if column.stored == "text":
        return np.array([text for part in parts for text in part], object)
    cells = np.concatenate(parts)
    if column.traits.period:
        return np.array(list(map(column.traits.value, cells.tolist())), object)
    if "month" in column.traits.parts:
        return np.round(cells.clip(*_DATES)).astype(np.int64).astype("datetime64[s]")
    return cells


def _dense(cells: Any) -> Any:
    return cells.toarray() if sparse.issparse(cells) else cells


def _table(schema: Schema, columns: dict[str, Any]) -> Any:
    if schema.spread and not schema.named:
        return columns[schema.spread.name]
    if schema.spread:
        return dict(zip(schema.input_names, _dense(columns[schema.spread.name]).T, strict=True))
    cells = {
        name: _dense(values).tolist() if schema[name].stored in ("text", "matrix") else values
        for name, values in columns.items()
    }
    if schema.named:
        return cells
    if all(column.traits.amount or column.traits.binary for column in schema.columns):
        return np.column_stack(list(cells.values())).astype(np.float64)
    return np.column_stack([np.fromiter(values, object) for values in cells.values()])
