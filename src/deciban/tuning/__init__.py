"""Learning how far to trust each view of the counts.

Training is four steps: `draw` a sample, `choose` the views on it, count all the rows for the chosen
recipe, and `weigh` the views against those counts. Only samples and counts need to travel.
"""

from deciban.tuning.advice import note_staleness
from deciban.tuning.sample import Sample, draw
from deciban.tuning.steps import Settings, choose, retune, train, weigh
from deciban.tuning.trust import Trust, trust

__all__ = [
    "Sample",
    "Settings",
    "Trust",
    "choose",
    "draw",
    "note_staleness",
    "retune",
    "train",
    "trust",
    "weigh",
]
