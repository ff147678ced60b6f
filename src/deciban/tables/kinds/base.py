"""What every kind says about itself."""

import math
from typing import Any, Literal

Stored = Literal["numbers", "levels", "text", "matrix", "nothing"]
Part = Literal["hour", "weekday", "month"]


class Kind:
    """What the cells of a column mean. The layers above ask these questions, and never the name."""

    name: str
    #: The form of the column in a `Batch`.
    stored: Stored
    #: The name of the family that the textbook model gives it.
    family: str = ""
    #: The kind whose families suit this one too.
    like: str | None = None
    #: Whether its numbers are only 0 and 1.
    binary = False
    #: Whether its numbers lie on a scale, which can be cut into bins.
    continuous = False
    #: Whether its numbers are amounts, so that zero, ratios and whole numbers mean something.
    amount = False
    #: Whether a cell is a bag of tokens, which are counted in a vocabulary.
    bag = False
    #: The cycles within its numbers, which are then seconds.
    parts: tuple[Part, ...] = ()
    #: The number at which its scale comes round to 0 again, if it does.
    period: float | None = None

    def value(self, number: float) -> Any:
        """The Python value that a stored number stands for, or None for NaN."""
        return None if math.isnan(number) else number
