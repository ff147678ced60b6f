"""Every family that a model file may name."""

from deciban.families import Family
from deciban.families.registry import FAMILIES
from deciban.views.cells import CellTable, LevelTable
from deciban.views.guessed_words import GuessedWords
from deciban.views.meaning import FittedMeaning, GuessedMeaning, Meaning
from deciban.views.ordered import ORDERED
from deciban.views.rising import Rising
from deciban.views.tags import TagCells, TagMeaning, TagTokens
from deciban.views.token_weights import TokenWeights
from deciban.views.tokens import Tokens
from deciban.views.trends import Rank, Slope

_TUNED_ONLY: list[type[Family]] = [CellTable, LevelTable, Rank, Rising, Slope, Tokens]
_TUNED_ONLY += [Meaning, FittedMeaning, GuessedMeaning, GuessedWords, TokenWeights]
_TUNED_ONLY += [TagCells, TagMeaning, TagTokens, *ORDERED.values()]

#: The families that a user can declare, and the ones that only tuning chooses.
SAVED_FAMILIES = FAMILIES | {family.name: family for family in _TUNED_ONLY}
