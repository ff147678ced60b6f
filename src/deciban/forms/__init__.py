"""The shapes that a score can take. The layers above handle these, and never a family."""

from deciban.forms.base import Form
from deciban.forms.curve import Curve, Piece, Support
from deciban.forms.linear import Linear
from deciban.forms.lookup import Lookup
from deciban.forms.token_sum import TokenSum

__all__ = ["Curve", "Form", "Linear", "Lookup", "Piece", "Support", "TokenSum"]
