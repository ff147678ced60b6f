"""The distributions that can model a column."""

from deciban.families.base import Family
from deciban.families.bernoulli import Bernoulli
from deciban.families.best_fit import BestFit
from deciban.families.beta import Beta
from deciban.families.binomial import Binomial
from deciban.families.categorical import Categorical
from deciban.families.complement import Complement
from deciban.families.dirichlet import Dirichlet
from deciban.families.discriminant import Discriminant
from deciban.families.exponential import Exponential
from deciban.families.gamma import Gamma
from deciban.families.geometric import Geometric
from deciban.families.histogram import Histogram
from deciban.families.lognormal import LogNormal
from deciban.families.multinomial import Multinomial
from deciban.families.normal import Normal
from deciban.families.poisson import Poisson
from deciban.families.uniform import Uniform

__all__ = [
    "Bernoulli",
    "BestFit",
    "Beta",
    "Binomial",
    "Categorical",
    "Complement",
    "Dirichlet",
    "Discriminant",
    "Exponential",
    "Family",
    "Gamma",
    "Geometric",
    "Histogram",
    "LogNormal",
    "Multinomial",
    "Normal",
    "Poisson",
    "Uniform",
]
