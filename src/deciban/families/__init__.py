"""The distributions that can model a column."""

from deciban.families.base import Family
from deciban.families.bernoulli import Bernoulli
from deciban.families.categorical import Categorical
from deciban.families.complement import Complement
from deciban.families.histogram import Histogram
from deciban.families.multinomial import Multinomial
from deciban.families.normal import Normal

__all__ = [
    "Bernoulli",
    "Categorical",
    "Complement",
    "Family",
    "Histogram",
    "Multinomial",
    "Normal",
]
