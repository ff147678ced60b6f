"""Bayes' rule over a few hypotheses, and the priors and likelihoods that users give by name."""

import copy
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from deciban.display.html import notebook
from deciban.display.pictures import Chart, Scale, Series, colour, linear
from deciban.display.pictures import shares as percentages
from deciban.display.wording import shortened
from deciban.errors import DecibanError, DecibanTypeError, listing, suggestion
from deciban.families.options import amount, probability, shares, whole
from deciban.families.values import generator
from deciban.forms.terms import DECIBANS
from deciban.kernels.arrays import Floats, log
from deciban.tables.output import Table

_FEWEST_CASES, _MOST_CASES = 10**3, 10**12
# Rounding to whole cases moves a count of this size by a tenth at most.
_ENOUGH = 5
_MOST_NAMED_STEPS = 6


class Hypotheses:
    """Rival hypotheses, with their priors and the evidence that has been seen so far.

    Args:
        priors: A mapping from each hypothesis to its probability, or equally probable names.
        likelihoods: For each hypothesis, how probable an observation is: a mapping from outcome
            to probability, a function, a family with its parameters, or `Words`.
        odds: In place of `priors`, numbers in proportion to them, such as 1 and 124.

    >>> patient = Hypotheses({"ill": 0.008, "well": 0.992}).update({"ill": 0.98, "well": 0.03})
    >>> patient, patient.map, patient.maximum_likelihood
    (Hypotheses({'ill': 0.208511, 'well': 0.791489}), 'well', 'ill')
    """

    def __init__(
        self,
        priors: Mapping[Any, float] | Iterable[Any] | None = None,
        likelihoods: Mapping[Any, Any] | None = None,
        *,
        odds: Mapping[Any, float] | None = None,
    ) -> None:
        if odds is not None and priors is not None:
            raise DecibanError("There are both priors and odds, which say the same. Give one.")
        self.priors = checked_priors(priors if odds is None else _priors_from_odds(odds))
        self._names = list(self.priors)
        self._log_priors = log(list(self.priors.values()))
        self._logs = np.zeros(len(self._names))
        self._steps: list[tuple[Any, Floats]] = []
        self._models = [] if likelihoods is None else one_each(likelihoods, self, "likelihood")
        for name, model in zip(self._names, self._models, strict=False):
            if isinstance(model, Mapping):
                for outcome, value in model.items():
                    amount(value, f"The likelihood of {outcome!r} under {name!r}")
            elif not (callable(model) or hasattr(model, "log_likelihood")):
                raise DecibanTypeError(
                    f"The likelihood of {name!r} is {model!r}. Give a mapping from outcome to "
                    "probability, a function or a family. The likelihoods of one observation go "
                    "to update()."
                )

    def update(self, *observations: Any) -> Self:
        """Take in independent observations, and return this object. If it fails, nothing changes.

        An observation may also be a mapping from each hypothesis to its likelihood.
        """
        logs, steps = self._logs, []
        for observation in self._flattened(observations):
            logs = logs + self._log_likelihoods(observation)
            if np.isneginf(logs + self._log_priors).all():
                raise DecibanError(
                    f"The evidence {observation!r} is impossible under every hypothesis that was "
                    "still possible. Check the likelihoods, or add a hypothesis that allows it."
                )
            steps.append((observation, logs))
        # The list is a new one, since copies of this object share the old.
        self._logs, self._steps = logs, self._steps + steps
        return self

    def given(self, *observations: Any) -> Self:
        """A copy that has also seen these observations. This object stays as it is."""
        return copy.copy(self).update(*observations)

    def _flattened(self, observations: Iterable[Any]) -> Iterator[Any]:
        # A family takes a list as it is, since that may be one vector.
        by_families = self._models and all(hasattr(m, "log_likelihood") for m in self._models)
        for item in observations:
            yield from item if isinstance(item, list | np.ndarray) and not by_families else [item]

    def _log_likelihoods(self, observation: Any) -> Floats:
        is_direct = isinstance(observation, Mapping) and observation.keys() & self.priors.keys()
        if is_direct or not self._models:
            pairs = zip(self._names, one_each(observation, self, "likelihood"), strict=True)
            return log([amount(value, f"The likelihood of {name!r}") for name, value in pairs])
        if all(isinstance(model, Mapping) for model in self._models):
            outcomes = dict.fromkeys(outcome for model in self._models for outcome in model)
            if observation not in list(outcomes):
                raise DecibanError(
                    f"The evidence {observation!r} is impossible under every hypothesis, as none "
                    f"lists it. {suggestion(observation, outcomes)}"
                )
        pairs = zip(self._names, self._models, strict=True)
        return np.array([_log_likelihood(name, model, observation) for name, model in pairs])

    def _by_name(self, values: Floats) -> dict[Any, float]:
        return dict(zip(self._names, values.tolist(), strict=True))

    def _sides(self, name: Any, against: Any) -> tuple[int, list[int]]:
        """The position of a hypothesis, and those of its one rival or of all the others."""
        own = self._names.index(known(name, self._names))
        if against is None:
            return own, [at for at in range(len(self._names)) if at != own]
        return own, [self._names.index(known(against, self._names))]

    @property
    def log_likelihoods(self) -> dict[Any, float]:
        """The natural log of `likelihoods`, which does not round to 0."""
        return self._by_name(self._logs)

    @property
    def likelihoods(self) -> dict[Any, float]:
        """The probability of all the observations under each hypothesis."""
        with np.errstate(over="ignore"):
            return self._by_name(np.exp(self._logs))

    @property
    def posteriors(self) -> dict[Any, float]:
        """The probability of each hypothesis, given all the observations."""
        return self._posteriors(self._logs)

    def _posteriors(self, logs: Floats) -> dict[Any, float]:
        joint = self._log_priors + logs
        odds = np.exp(joint - joint.max())
        return self._by_name(odds / odds.sum())

    @property
    def history(self) -> list[tuple[Any, dict[Any, float]]]:
        """Each observation so far, with the posteriors just after it."""
        return [(observation, self._posteriors(logs)) for observation, logs in self._steps]

    def odds(self, name: Any, against: Any = None) -> float:
        """The posterior odds of a hypothesis against another, or against all the others."""
        joint, (own, rivals) = self._log_priors + self._logs, self._sides(name, against)
        with np.errstate(over="ignore"):
            return float(np.exp(_lead(joint[own], np.logaddexp.reduce(joint[rivals]))))

    def __getitem__(self, name: Any) -> float:
        return self.posteriors[known(name, self._names)]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._names)

    @property
    def map(self) -> Any:
        """The most probable hypothesis (maximum a posteriori); the first, where several tie."""
        return self._names[int(np.argmax(self._log_priors + self._logs))]

    @property
    def maximum_likelihood(self) -> Any:
        """The hypothesis that makes the observations most probable, whatever its prior."""
        return self._names[int(np.argmax(self._logs))]

    def decibans(self, name: Any, against: Any = None) -> float:
        """The Bayes factor for a hypothesis, as 10·log10 of the ratio of likelihoods.

        It is against one other hypothesis, or by default against all the others together.
        """
        own, rivals = self._sides(name, against)
        weights = self._log_priors[rivals] if against is None else np.zeros(1)
        if np.isneginf(weights).all():
            raise DecibanError(f"No rival of {name!r} has a prior above 0. Give one a prior.")
        rival = np.logaddexp.reduce(weights + self._logs[rivals]) - np.logaddexp.reduce(weights)
        return _lead(self._logs[own], rival) * DECIBANS

    def bayes_factor(self, name: Any, against: Any = None) -> float:
        """The ratio of likelihoods that `decibans` takes the log of."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.decibans(name, against) / DECIBANS))

    def _forecasts(self, predictions: Mapping[Any, Any] | None) -> Iterator[dict[Any, float]]:
        found = [getattr(model, "probabilities", model) for model in self._models]
        if predictions is not None:
            found = one_each(predictions, self, "prediction")
        elif not found or not all(isinstance(table, Mapping) for table in found):
            raise DecibanError(
                "The likelihoods do not list their outcomes. Give what each hypothesis "
                "predicts: an outcome, or a mapping from outcome to probability."
            )
        for name, one in zip(self, found, strict=True):
            if isinstance(one, list | np.ndarray):
                raise DecibanTypeError(f"{name!r} predicts a list. Give an outcome, or a mapping.")
            yield summing(one, f"predictions of {name!r}") if isinstance(one, Mapping) else {one: 1}

    def predict(self, predictions: Mapping[Any, Any] | None = None) -> dict[Any, float]:
        """The probability of each outcome, with every hypothesis weighed by its posterior.

        Each hypothesis predicts an outcome, or a mapping from outcome to probability. By default
        these are the likelihoods, so that the answer is about the next observation.
        """
        probabilities: dict[Any, float] = {}
        forecasts = self._forecasts(predictions)
        for share, table in zip(self.posteriors.values(), forecasts, strict=True):
            for outcome, p in table.items():
                probabilities[outcome] = probabilities.get(outcome, 0.0) + share * p
        return probabilities

    def bayes_optimal(self, predictions: Mapping[Any, Any] | None = None) -> Any:
        """The most probable outcome of `predict`, which is the answer least often wrong."""
        return _likeliest(self.predict(predictions))

    def gibbs(
        self,
        predictions: Mapping[Any, Any] | None = None,
        n: int | None = None,
        random_state: Any = None,
    ) -> Any:
        """The answer of one hypothesis, drawn by its posterior. With `n`, a list of that many."""
        answers = [_likeliest(table) for table in self._forecasts(predictions)]
        size, posteriors = 1 if n is None else whole(n, "n"), list(self.posteriors.values())
        drawn = generator(random_state).choice(len(answers), size, p=posteriors)
        return answers[drawn[0]] if n is None else [answers[i] for i in drawn]

    def chart(self) -> Chart:
        """Each hypothesis's probability, from its prior through each observation in turn."""
        history = self.history
        beliefs, x = [self.priors, *(now for _, now in history)], np.arange(len(history) + 1)
        along = linear("Observations", 0, len(history))
        if len(history) <= _MOST_NAMED_STEPS:
            steps = [
                shortened(seen, 6) if np.isscalar(seen) else f"no. {number}"
                for number, (seen, _) in enumerate(history, 1)
            ]
            along = Scale(along.title, 0, len(history) or 1, list(enumerate(["prior", *steps])))
        lines = [
            Series(x, [now[name] for now in beliefs], colour(i), str(name))
            for i, name in enumerate(self)
        ]
        return Chart("As the evidence arrived", along, percentages("Probability"), lines)

    def _repr_html_(self) -> str:
        figures = self.priors, self.likelihoods, self.posteriors
        rows = [[str(name), *(f"{own[name]:.6g}" for own in figures)] for name in self]
        table = Table("", ["Hypothesis", "Prior", "Likelihood", "Posterior"], rows)
        return notebook(table, self._steps and self.chart())

    def __repr__(self) -> str:
        shown = ", ".join(f"{name!r}: {p:.6g}" for name, p in self.posteriors.items())
        return f"Hypotheses({{{shown}}})"


def _lead(own: float, rival: float) -> float:
    if own == rival == -math.inf:
        raise DecibanError("Both hypotheses are ruled out. Compare one with one that is left.")
    return float(own - rival)


def _likeliest(probabilities: dict[Any, float]) -> Any:
    return max(probabilities, key=probabilities.__getitem__)


def summing(probabilities: Any, what: str) -> dict[Any, float]:
    """A mapping to probabilities that sum to 1."""
    return dict(shares(probabilities, what))  # type: ignore[arg-type]


def _log_likelihood(name: Any, model: Any, observation: Any) -> float:
    what = f"The likelihood of {observation!r} under {name!r}"
    if not hasattr(model, "log_likelihood"):
        value = model(observation) if callable(model) else model.get(observation, 0.0)
        return float(log(amount(value, what)))
    if not (found := float(model.log_likelihood(observation))) < math.inf:
        raise DecibanError(f"{what} is not finite. Check its parameters.")
    return found


@dataclass(frozen=True)
class Frequencies:
    """Of `cases`, those in which each hypothesis `holds`, and also `show` the evidence."""

    cases: int
    holds: dict[Any, float]
    show: dict[Any, float]


def natural_frequencies(
    priors: Mapping[Any, float], likelihoods: Mapping[Any, float]
) -> Frequencies | None:
    """The least power of ten of cases in which each hypothesis that matters shows a few times.

    None if a likelihood is a density above 1, or if the evidence is too rare to picture.

    >>> natural_frequencies({"blue": 0.15, "green": 0.85}, {"blue": 0.8, "green": 0.2}).show
    {'blue': 120.0, 'green': 170.0}
    """
    joint = {name: prior * likelihoods[name] for name, prior in priors.items()}
    total = sum(joint.values())
    if max(likelihoods.values()) > 1 or total * _MOST_CASES < _ENOUGH:
        return None
    rarest, cases = min(p for p in joint.values() if p >= 1e-4 * total), _FEWEST_CASES
    while rarest * cases < _ENOUGH and cases < _MOST_CASES:
        cases *= 10
    holds = {name: prior * cases for name, prior in priors.items()}
    return Frequencies(cases, holds, {name: n * likelihoods[name] for name, n in holds.items()})


def known(name: Any, names: Iterable[Any], noun: str = "hypothesis") -> Any:
    """The name, if it is one of these."""
    if name not in list(names):
        raise DecibanError(f"{name!r} is an unknown {noun}. {suggestion(name, names)}")
    return name


def one_each(values: Any, names: Iterable[Any], what: str, noun: str = "hypothesis") -> list[Any]:
    """The values of a mapping that has exactly these names, in their order."""
    if not isinstance(values, Mapping):
        raise DecibanTypeError(
            f"{values!r} gives no {what} by name. Give a mapping from each {noun} to its {what}."
        )
    for name in values.keys() - set(names):
        known(name, names, noun)
    if absent := [name for name in names if name not in values]:
        raise DecibanError(f"There is no {what} for {listing(absent)}. Give every {noun} one.")
    return [values[name] for name in names]


def _priors_from_odds(odds: Any) -> dict[Any, float]:
    if not isinstance(odds, Mapping) or len(odds) < 2:
        raise DecibanError(
            f"The odds are {odds!r}. Give a number for each side, as in {{'ill': 1, 'well': 124}}."
        )
    checked = {name: amount(value, f"The odds of {name!r}") for name, value in odds.items()}
    if not (total := sum(checked.values())):
        raise DecibanError("The odds are all 0. Give some hypothesis a number above 0.")
    return {name: value / total for name, value in checked.items()}


def checked_priors(priors: Any) -> dict[Any, float]:
    """Priors by name, from a mapping, or from names that are all equally probable."""
    names = [] if isinstance(priors, str) or not np.iterable(priors) else list(priors)
    if not names:
        raise DecibanError(
            f"The priors are {priors!r}. Give a mapping from each name to its probability, or a "
            "list of names that are equally probable."
        )
    if not isinstance(priors, Mapping):
        priors = dict.fromkeys(names, 1 / len(names))
        if len(priors) < len(names):
            raise DecibanError(f"The names {listing(names)} are not distinct. Give each once.")
    return summing({x: probability(p, f"The prior of {x!r}") for x, p in priors.items()}, "priors")


def class_priors(priors: Any, labels: list[Any]) -> dict[Any, float]:
    """A prior for each of these classes, in their order. They are equal unless they are given."""
    if priors is None:
        return checked_priors(labels)
    given = one_each(priors, labels, "prior", "class")
    return checked_priors(dict(zip(labels, given, strict=True)))
