"""The views that only tuning makes: tables of cells, trends in a number, sums over tokens."""

from deciban.families import Family
from deciban.views.cells import CellTable, LevelTable
from deciban.views.guessed_words import GuessedWords
from deciban.views.meaning import FittedMeaning, GuessedMeaning, Meaning
from deciban.views.ordered import ORDERED
from deciban.views.tags import TagCells, TagMeaning, TagTokens
from deciban.views.token_weights import TokenWeights
from deciban.views.tokens import Tokens
from deciban.views.trends import Code, Rank, Rising, Slope

_OF_CELLS: list[type[Family]] = [
    CellTable,
    LevelTable,
    Rank,
    Rising,
    Slope,
    Code,
    TagCells,
    *ORDERED.values(),
]
_OF_TOKENS: list[type[Family]] = [Tokens, TokenWeights, GuessedWords, TagTokens]
_OF_VECTORS: list[type[Family]] = [Meaning, FittedMeaning, GuessedMeaning, TagMeaning]

#: By the name under which they are saved.
VIEWS = {family.name: family for family in (*_OF_CELLS, *_OF_TOKENS, *_OF_VECTORS)}
