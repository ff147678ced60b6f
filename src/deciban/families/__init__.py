"""The distributions that can model a column."""

from deciban.families.base import Family
from deciban.families.bernoulli import Bernoulli
from deciban.families.best_fit import BestFit
from deciban.families.categorical import Categorical
from deciban.families.discriminant import Discriminant
from deciban.families.events import Binomial, Exponential, Geometric, Poisson
from deciban.families.histogram import Histogram
from deciban.families.multinomial import Complement, Multinomial
from deciban.families.numeric import LogNormal, Normal
from deciban.families.shapes import Beta, Dirichlet, Gamma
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


#: The families that a user can declare for a column, by name.
FAMILIES: dict[str, type[Family]] = {
    x.name: x for x in map(globals().__getitem__, __all__) if x is not Family
}
