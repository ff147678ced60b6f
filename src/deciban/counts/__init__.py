"""Sufficient statistics per class, which add and subtract."""

from deciban.counts.axes import Axis, Bins, CellsOf, Levels
from deciban.counts.base import Measure, Statistic
from deciban.counts.collection import Counts
from deciban.counts.entries import Entries
from deciban.counts.levels import LevelsOf
from deciban.counts.moments import Moments, MomentsOf
from deciban.counts.saved import Arrays, Saved
from deciban.counts.sketch import Sketch, SketchOf
from deciban.counts.tally import Tally
from deciban.counts.tokens import Tokeniser, TokensOf
from deciban.counts.vocabulary import Vocabulary

__all__ = [
    "Arrays",
    "Axis",
    "Bins",
    "CellsOf",
    "Counts",
    "Entries",
    "Levels",
    "LevelsOf",
    "Measure",
    "Moments",
    "MomentsOf",
    "Saved",
    "Sketch",
    "SketchOf",
    "Statistic",
    "Tally",
    "Tokeniser",
    "TokensOf",
    "Vocabulary",
]
