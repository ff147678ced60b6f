"""Every family, by name."""

from deciban.families.base import Family
from deciban.families.bernoulli import Bernoulli
from deciban.families.best_fit import BestFit
from deciban.families.beta import Beta
from deciban.families.binomial import Binomial
from deciban.families.categorical import Categorical
from deciban.families.complement import Complement
from deciban.families.dirichlet import Dirichlet
from deciban.families.exponential import Exponential
from deciban.families.gamma import Gamma
from deciban.families.geometric import Geometric
from deciban.families.histogram import Histogram
from deciban.families.lognormal import LogNormal
from deciban.families.multinomial import Multinomial
from deciban.families.normal import Normal
from deciban.families.poisson import Poisson
from deciban.families.uniform import Uniform

_DECLARABLE: list[type[Family]] = [
    Normal,
    LogNormal,
    Uniform,
    Exponential,
    Gamma,
    Beta,
    Poisson,
    Binomial,
    Geometric,
    Bernoulli,
    Categorical,
    Multinomial,
    Complement,
    Dirichlet,
    Histogram,
    BestFit,
]

#: The families that a user can declare for a column.
FAMILIES = {family.name: family for family in _DECLARABLE}
