"""The columns in which predictions are written: in files, in SQL and in Spark."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError
from deciban.tables import arrays


def output_names(classes: Sequence[Any], prefix: str = "") -> list[str]:
    """
    >>> output_names(["no", "yes"], prefix="churn_")
    ['churn_prediction', 'churn_p_no', 'churn_p_yes']
    """
    return [f"{prefix}prediction", *(f"{prefix}p_{label}" for label in classes)]


def refuse_collisions(outputs: Iterable[str], inputs: Iterable[str]) -> None:
    """Refuse an output that has the name of a column which is passed through."""
    taken = {name.casefold() for name in inputs}
    if clash := next((name for name in outputs if name.casefold() in taken), None):
        raise DecibanError(
            f"The output column {clash!r} would collide with an input column. "
            "Give the outputs a prefix, with --prefix (prefix= in Python)."
        )


def label_array(classes: Sequence[Any]) -> pa.Array:
    """The labels as numbers or booleans where they all are that, and otherwise as text."""
    if {type(label) for label in classes} in ({int}, {float}, {bool}):
        values = np.array(classes)
        if values.dtype != object:
            return arrays.from_numpy(values)
    return arrays.from_strings([str(label) for label in classes])
