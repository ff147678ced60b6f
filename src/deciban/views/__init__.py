"""The views that only tuning makes: tables of cells, trends in a number, sums over tokens."""

from deciban.families import Family
from deciban.views.cells import CellTable, LevelTable
from deciban.views.guesses import GuessedWords
from deciban.views.meaning import FittedMeaning, GuessedMeaning, Meaning
from deciban.views.ordered import ORDERED
from deciban.views.tags import TagCells, TagMeaning, TagTokens
from deciban.views.token_weights import TokenWeights
from deciban.views.tokens import Tokens
from deciban.views.trends import Code, Rank, Rising, Slope

_OF_CELLS: list[type[Family]] = [CellTable, LevelTable, TagCells, *ORDERED.values()]
_TRENDS: list[type[Family]] = [Rank, Rising, Slope, Code]
_OF_TOKENS: list[type[Family]] = [Tokens, TokenWeights, GuessedWords, TagTokens]
_OF_VECTORS: list[type[Family]] = [Meaning, FittedMeaning, GuessedMeaning, TagMeaning]

#: By the name under which they are saved.
VIEWS = {family.name: family for family in (*_OF_CELLS, *_TRENDS, *_OF_TOKENS, *_OF_VECTORS)}
