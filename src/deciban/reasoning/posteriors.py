"""Bayes' rule for a parameter: a beta, Dirichlet, gamma or normal prior, and its posterior."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deciban.display.html import notebook
from deciban.display.pictures import Chart, Scale, Series, colour, linear
from deciban.errors import DecibanError, DecibanTypeError, listing, suggestion
from deciban.families import Beta, Dirichlet, Gamma, Normal
from deciban.families.options import amount, finite, positive, probability
from deciban.kernels.arrays import Floats
from deciban.reasoning.hypotheses import known
from deciban.tables.output import Table

_LIKELIHOODS = {
    "beta": ["bernoulli"],
    "dirichlet": ["categorical"],
    "gamma": ["poisson", "exponential"],
    "normal": ["normal"],
}
_POINTS = 400


@dataclass(frozen=True)
class Posterior:
    """What is believed of a parameter: `distribution`, which is of the same family as `prior`.

    A Dirichlet is about one share for each of the `levels`, so its answers are by level.
    """

    prior: Any
    distribution: Any
    likelihood: str
    levels: tuple[Any, ...] = ()
    #: Of normal observations: their standard deviation about the unknown mean.
    std: float | None = None

    def given(self, observations: Any) -> "Posterior":
        """The posterior after these observations too: a list, or a count for each value."""
        counts, now = _counts(observations), self.distribution
        if self.likelihood == "bernoulli":
            if others := [value for value in counts if value not in (0, 1)]:
                raise DecibanError(
                    f"A beta prior is for successes and failures, and there is {listing(others)}. "
                    "Give True or 1 and False or 0, or their counts, as in {True: 7, False: 3}."
                )
            after: Any = Beta(now.a + counts.get(1, 0), now.b + counts.get(0, 0))
        elif self.likelihood == "categorical":
            for value in counts:
                known(value, self.levels, "level")
            pairs = zip(self.levels, now.concentration, strict=True)
            after = Dirichlet([before + counts.get(level, 0) for level, before in pairs])
        elif self.std is not None:
            total = math.fsum(finite(value, "An observation") * n for value, n in counts.items())
            before, each = now.given["std"] ** -2, self.std**-2
            precision = before + each * math.fsum(counts.values())
            mean = (before * now.given["mean"] + each * total) / precision
            after = Normal(mean=mean, variance=1 / precision)
        else:
            total = math.fsum(amount(value, "An observation") * n for value, n in counts.items())
            rows = math.fsum(counts.values())
            if self.likelihood == "poisson" and any(value % 1 for value in counts):
                raise DecibanError(
                    "The observations are not all whole, so they are no counts of events. "
                    "For waiting times, pass likelihood='exponential'."
                )
            events, time = (total, rows) if self.likelihood == "poisson" else (rows, total)
            after = Gamma(shape=now.shape + events, rate=now.rate + time)
        return replace(self, distribution=after)

    def marginal(self, level: Any) -> "Posterior":
        """The beta posterior of one level's share."""
        if not self.levels:
            raise DecibanError("Only a Dirichlet has levels. This posterior is about one number.")
        at = self.levels.index(known(level, self.levels, "level"))

        def beta(concentration: tuple[float, ...]) -> Beta:
            return Beta(concentration[at], math.fsum(concentration[:at] + concentration[at + 1 :]))

        prior, now = beta(self.prior.concentration), beta(self.distribution.concentration)
        return Posterior(prior, now, "bernoulli")

    @property
    def mean(self) -> Any:
        """Of a share, this is also the probability of that outcome next time."""
        if self.levels:
            return {level: self.marginal(level).mean for level in self.levels}
        return float(self.distribution.to_scipy().mean())

    def interval(self, mass: float = 0.95) -> Any:
        """The credible interval that holds this much probability and leaves equal tails."""
        if self.levels:
            return {level: self.marginal(level).interval(mass) for level in self.levels}
        low, high = self.distribution.to_scipy().interval(probability(mass, "mass"))
        return float(low), float(high)

    def _parts(self) -> dict[str, "Posterior"]:
        return {str(level): self.marginal(level) for level in self.levels} or {"posterior": self}

    def chart(self, mass: float = 0.95) -> Chart:
        """The prior, dashed, and the posterior with its credible interval shaded, by level."""
        series, peaks, left, right = [], [], 0.0, 1.0
        for i, (name, part) in enumerate(self._parts().items()):
            before, after = part.prior.to_scipy(), part.distribution.to_scipy()
            if part.prior.name != "beta":
                # A vague prior reaches so far that the posterior would be a hairline.
                low, high = bulk(after)[[0, -1]]
                right = float(np.clip(before.isf(0.05), high, high + 2 * (high - low)))
                left = float(np.clip(before.ppf(0.05), low - 2 * (high - low), low))
            x = np.union1d(np.linspace(left, right, _POINTS)[1:-1], bulk(after))
            start, end = part.interval(mass)
            inside = np.linspace(start, end, _POINTS)
            series += [
                Series(x, before.pdf(x), colour(i), style="dashed"),
                Series(x, after.pdf(x), colour(i), name),
                Series(inside, after.pdf(inside), colour(i), style="area"),
            ]
            # A density may rise without limit at an end.
            peaks += [found.pdf(bulk(found, 0.1)).max() for found in (before, after)]
        top = 1.15 * max(*peaks[1::2], min(max(peaks), 2 * max(peaks[1::2])))
        what = {"gamma": "Rate", "normal": "Mean"}.get(self.prior.name, "Probability")
        return Chart(
            f"The prior, dashed, and the posterior with its {100 * mass:g}% credible interval",
            linear(what, left, right),
            Scale("Density", 0, top),
            [replace(one, y=one.y.clip(max=top)) for one in series],
        )

    def _repr_html_(self) -> str:
        rows = [
            [name, *(f"{x:.4g}" for x in (part.mean, *part.interval()))]
            for name, part in self._parts().items()
        ]
        table = Table("", ["", "Mean", "95% credible from", "to"], rows)
        return notebook(table, self.chart())


def bulk(distribution: Any, tail: float = 0.001) -> Floats:
    """Evenly spaced values over all but the tails of a distribution of scipy's."""
    return np.linspace(distribution.ppf(tail), distribution.isf(tail), _POINTS)


def posterior(
    prior: Beta | Dirichlet | Gamma | Normal,
    observations: Any = (),
    *,
    levels: Iterable[Any] | None = None,
    likelihood: str | None = None,
    std: float | None = None,
) -> Posterior:
    """The posterior of a parameter, from a list of observations or a count for each value.

    A `Beta` is for the probability of success, and a `Dirichlet` for the shares of `levels`, which
    are 0, 1, 2 and so on unless named. A `Gamma` is for a rate: of counts per period, or with
    `likelihood="exponential"`, of waiting times. A `Normal` is for the mean of normal
    observations, whose own `std` is known.

    >>> coin = posterior(Beta(1, 1), {True: 7, False: 3})
    >>> coin.distribution, [round(end, 3) for end in coin.interval(0.95)]
    (Beta(a=8.0, b=4.0), [0.39, 0.891])
    """
    if not isinstance(prior, Beta | Dirichlet | Gamma | Normal):
        raise DecibanTypeError(
            f"The prior is {prior!r}. Give a Beta, a Dirichlet, a Gamma or a Normal from "
            "deciban.families."
        )
    prior.check_given()
    choices = _LIKELIHOODS[prior.name]
    if likelihood not in (None, *choices):
        raise DecibanError(
            f"A {prior.name} prior does not suit {likelihood!r}. {suggestion(likelihood, choices)}"
        )
    if isinstance(prior, Normal) == (std is None):
        raise DecibanError(
            "A normal prior, and no other, needs the standard deviation of one observation about "
            "the unknown mean, as in posterior(Normal(mean=170, std=10), [182, 176], std=6)."
        )
    size = len(prior.given.get("concentration", ()))
    names = tuple(range(size) if levels is None else levels)
    if not len(set(names)) == len(names) == size:
        wanted = f"Give {size} distinct ones" if size else "Only a Dirichlet has levels"
        raise DecibanError(f"The levels {listing(names)} do not suit {prior!r}. {wanted}.")
    std = None if std is None else positive(std, "std")
    return Posterior(prior, prior, likelihood or choices[0], names, std).given(observations)


def _counts(observations: Any) -> dict[Any, float]:
    if isinstance(observations, Mapping):
        return {value: amount(n, f"The count of {value!r}") for value, n in observations.items()}
    is_one = isinstance(observations, str) or not np.iterable(observations)
    values = [observations] if is_one else observations
    try:
        return dict(Counter(x.item() if isinstance(x, np.generic) else x for x in values))
    except TypeError as error:
        raise DecibanTypeError("An observation is a list. Give one flat list of values.") from error
