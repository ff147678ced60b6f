"""The three forms that a view's score can take.

Scoring, explanations and exports handle these, and so never need to know a family.
"""

from typing import TypeAlias

from deciban.forms.curve import Curve, Piece, Support, add_curves
from deciban.forms.lookup import Lookup
from deciban.forms.token_sum import TokenSum

Form: TypeAlias = Curve | Lookup | TokenSum

__all__ = ["Curve", "Form", "Lookup", "Piece", "Support", "TokenSum", "add_curves"]
