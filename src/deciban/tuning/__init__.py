"""Learning how far to trust each view of the counts, and keeping that true as rows come and go."""

from deciban.tuning.trust import Trust, trust

__all__ = ["Trust", "trust"]
