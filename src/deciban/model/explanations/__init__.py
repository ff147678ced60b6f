"""Why a row got its answer, and what a model relies on. All of it is read from the forms."""

from deciban.model.explanations.explainer import Explainer
from deciban.model.explanations.explanation import Evidence, Explanation
from deciban.model.explanations.ranking import Marker, Strength, ranked_columns, strongest

__all__ = [
    "Evidence",
    "Explainer",
    "Explanation",
    "Marker",
    "Strength",
    "ranked_columns",
    "strongest",
]
