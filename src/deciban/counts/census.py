from deciban.counts.levels import Census as Census  # moved
from deciban.counts.levels import CensusOf as CensusOf  # moved
