"""Why a row got its answer, and what a model relies on. All of it is read from the forms."""

from deciban.model.explanations.explanation import Evidence, Explanation
from deciban.model.explanations.markers import Marker, strongest
from deciban.model.explanations.ranking import Strength, ranked_columns
from deciban.model.explanations.weighing import Weigher

__all__ = [
    "Evidence",
    "Explanation",
    "Marker",
    "Strength",
    "Weigher",
    "ranked_columns",
    "strongest",
]
