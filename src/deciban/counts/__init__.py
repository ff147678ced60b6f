"""Sufficient statistics per class, which add and subtract."""

from deciban.counts.axes import Axis as Axis
from deciban.counts.axes import Bins as Bins
from deciban.counts.axes import CellsOf as CellsOf
from deciban.counts.axes import Levels as Levels
from deciban.counts.base import Measure as Measure
from deciban.counts.base import Statistic as Statistic
from deciban.counts.collection import Counts as Counts
from deciban.counts.entries import Entries as Entries
from deciban.counts.moments import Moments as Moments
from deciban.counts.moments import MomentsOf as MomentsOf
from deciban.counts.saved import Arrays as Arrays
from deciban.counts.saved import Saved as Saved
from deciban.counts.sketch import Sketch as Sketch
from deciban.counts.sketch import SketchOf as SketchOf
from deciban.counts.tally import LevelsOf as LevelsOf
from deciban.counts.tally import Tally as Tally
from deciban.counts.tokens import Tokeniser as Tokeniser
from deciban.counts.tokens import TokensOf as TokensOf
from deciban.counts.vocabulary import Vocabulary as Vocabulary
