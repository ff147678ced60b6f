"""How probabilities become answers, for each kind of target.

The commands, the server, Spark and the exports ask these, and never what sort of model it is.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError, suggestion
from deciban.families.options import number
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.model.decisions import Cut, choices
from deciban.model.distributions import DOUBT, INTERVAL, Steps
from deciban.model.fitted import Model
from deciban.model.scorer import Scorer
from deciban.tables import Batch, label_key
from deciban.tables.amounts import Amounts
from deciban.tables.arrays import from_numpy, from_strings
from deciban.tables.labels import as_known
from deciban.tables.tags import Tags

#: What may be asked only of the answers of a model of classes.
OF_CLASSES = "cut", "min_confidence", "min_familiarity"
Columns: TypeAlias = dict[str, pa.Array]


@dataclass(frozen=True, eq=False)
class Answers(ABC):
    """Every method takes the scorer's probabilities, (rows, classes), and some their `batch`."""

    scorer: Scorer

    @abstractmethod
    def columns(self, p: Floats, prefix: str = "", batch: Batch | None = None) -> Columns:
        """The output columns, of which `prediction` is the first."""

    def names(self, prefix: str = "") -> list[str]:
        return list(self.columns(np.zeros((0, len(self.scorer.classes))), prefix))

    @abstractmethod
    def record(self, p: Floats, batch: Batch | None = None) -> dict[str, Any]:
        """The answer for one row, (classes,), as plain values."""

    @abstractmethod
    def measures(self, record: dict[str, Any], label: Any) -> dict[str, float]:
        """A record's part in each measure that is a mean over rows, given its true label."""


@dataclass(frozen=True, eq=False)
class ClassAnswers(Answers):
    """The class of least expected cost or by a `cut`, or none below some minimums."""

    model: Model
    costs: Floats | None
    cut: Cut | None = None
    min_confidence: float = 0.0
    #: Unless it is None, the answers include the familiarity.
    min_familiarity: float | None = None

    def __post_init__(self) -> None:
        for name, (least, wanted) in {
            "confidence": (self.min_confidence, "a probability, such as 0.9"),
            "familiarity": (
                self.min_familiarity,
                "the share of known rows to refuse, such as 0.05",
            ),
        }.items():
            if least is not None:
                number(least, f"The minimum {name}", lambda x: 0 <= x <= 1, wanted)

    def _judged(self, p: Floats, batch: Batch | None) -> tuple[Ints, dict[str, Floats]]:
        """Each row's class, and the figures that have a minimum."""
        chosen = self.cut.choose(p, self.costs) if self.cut else choices(p, self.costs)
        figures = {"confidence": p[np.arange(len(p)), chosen]} if self.min_confidence else {}
        if batch is not None and self.min_familiarity is not None:
            figures["familiarity"] = self.model.familiarity(batch)
        return chosen, figures

    def _decided(self, chosen: Ints, figures: dict[str, Floats]) -> Ints:
        for name, figure in figures.items():
            chosen = np.where(figure < getattr(self, f"min_{name}"), -1, chosen)
        return chosen

    def chosen(self, p: Floats, batch: Batch | None = None) -> Ints:
        """The position of each row's class, or -1 for none."""
        return self._decided(*self._judged(p, batch))

    def columns(self, p: Floats, prefix: str = "", batch: Batch | None = None) -> Columns:
        classes, (chosen, figures) = self.scorer.classes, self._judged(p, batch)
        codes = from_numpy(chosen, self._decided(chosen, figures) >= 0)
        prediction, *names = output_names(classes, prefix)
        found = {prediction: pa.DictionaryArray.from_arrays(codes, label_array(classes))}
        if "familiarity" in figures:
            found[f"{prefix}familiarity"] = from_numpy(figures["familiarity"])
        return found | dict(zip(names, _split(p), strict=True))

    def record(self, p: Floats, batch: Batch | None = None) -> dict[str, Any]:
        classes, (chosen, figures) = self.scorer.classes, self._judged(p[None], batch)
        by_class = dict(zip(map(str, classes), p.tolist(), strict=True))
        found = {"prediction": classes[chosen[0]], "probabilities": by_class}
        for name, (figure,) in figures.items():
            if name == "familiarity":
                found[name] = float(figure)
            if figure < (least := getattr(self, f"min_{name}")):
                reason = f"The {name}, {figure:.1%}, is under the minimum of {100 * least:g}%."
                found |= {"prediction": None, "reason": reason}
        return found

    def measures(self, record: dict[str, Any], label: Any) -> dict[str, float]:
        classes = self.scorer.classes
        truth = label_key(as_known([label], classes)[0])
        p = dict(zip(map(label_key, classes), record["probabilities"].values(), strict=True))
        is_right = label_key(record["prediction"]) == truth
        return {"accuracy": float(is_right), "log_loss": _log_loss([p.get(truth, 0.0)])}


@dataclass(frozen=True, eq=False)
class AmountAnswers(Answers):
    """The mean, some `quantiles`, and the probability of being `above` some amounts.

    Grades also get the one nearest to the mean, and the probability of each.
    """

    kind: Amounts
    quantiles: tuple[float, ...] = INTERVAL
    above: tuple[Any, ...] = ()
    widening: float = 1.0
    doubt: ClassVar[float] = DOUBT

    @cached_property
    def steps(self) -> Steps:
        classes = self.scorer.classes
        return Steps(np.array(classes, np.float64), self.kind.spans(classes), self.widening)

    @cached_property
    def grades(self) -> list[Any]:
        """The classes as they were given, if they are grades."""
        return [*self.kind.shown(self.scorer.classes).values()] if self.kind.are_grades else []

    def amount(self, value: Any) -> float:
        """A number, or the name of a grade, as a number."""
        if self.kind.names and isinstance(value, str):
            return self.kind.grade(value, "the question")
        try:
            if not np.isnan(found := float(value)):
                return found
        except (TypeError, ValueError):
            pass
        raise DecibanError(f"The amount to exceed is {value!r}. Give a number.")

    def columns(self, p: Floats, prefix: str = "", batch: Batch | None = None) -> Columns:
        steps, labels = self.steps, label_array(self.grades)
        mean, found = steps.mean(p), steps.quantiles(p, self.quantiles).T
        columns = {"prediction": from_numpy(mean)}
        if self.grades:
            columns["grade"] = labels.take(from_numpy(steps.nearest(mean)))
        for share, own in zip(self.quantiles, found, strict=True):
            graded = labels.take(from_numpy(steps.nearest(own))) if self.grades else None
            columns[f"q{100 * share:.10g}"] = from_numpy(own) if graded is None else graded
        for value in self.above:
            columns[f"p_above_{label_key(value)}"] = from_numpy(steps.above(p, self.amount(value)))
        columns |= {f"p_{grade}": own for grade, own in zip(self.grades, _split(p), strict=False)}
        return {prefix + name: column for name, column in columns.items()}

    def record(self, p: Floats, batch: Batch | None = None) -> dict[str, Any]:
        found = {name: column[0].as_py() for name, column in self.columns(p[None]).items()}
        by_grade = {str(grade): found.pop(f"p_{grade}") for grade in self.grades}
        return found | ({"probabilities": by_grade} if by_grade else {})

    def measures(self, record: dict[str, Any], label: Any) -> dict[str, float]:
        amount, low, high = map(self.amount, (label, record["q10"], record["q90"]))
        return {
            "mean_absolute_error": abs(record["prediction"] - amount),
            "interval_coverage": float(low <= amount <= high),
        }


@dataclass(frozen=True, eq=False)
class TagAnswers(Answers):
    """The tags that reach their thresholds, and the probability of each tag."""

    kind: Tags
    #: The threshold that tuning chose for each class.
    tuned: Floats
    #: In place of the tuned thresholds: one for all tags, or a mapping for some.
    threshold: Any = None

    @cached_property
    def positions(self) -> Ints:
        """Where the tags stand among the classes."""
        return np.array([*self.kind.shown(self.scorer.classes)], np.intp)

    @cached_property
    def tags(self) -> list[Any]:
        return [*self.kind.shown(self.scorer.classes).values()]

    @cached_property
    def thresholds(self) -> Floats:
        keys, given = list(map(str, self.tags)), self.threshold
        if not isinstance(given, Mapping):
            given = {} if given is None else dict.fromkeys(keys, given)
        for tag, value in given.items():
            if label_key(tag) not in keys:
                raise DecibanError(
                    f"A threshold names {tag!r}, an unknown tag. {suggestion(tag, keys)}"
                )
            if not (isinstance(value, int | float | np.floating) and 0 <= value <= 1):
                raise DecibanError(f"A threshold is {value!r}. Give a probability, such as 0.3.")
        found = {label_key(tag): x for tag, x in given.items()}
        return np.array(list(map(found.get, keys, self.tuned[self.positions])), np.float64)

    def chosen(self, p: Floats) -> Flags:
        """(rows, tags)."""
        return np.asarray(p[:, self.positions] >= self.thresholds)

    def listed(self, chosen: Flags) -> list[list[Any]]:
        return [[self.tags[at] for at in np.flatnonzero(row).tolist()] for row in chosen]

    @property
    def separator(self) -> str:
        """What joins the tags of a prediction: that of training, unless a tag holds it."""
        marks, spelled = [self.kind.separator or "|", "|", ";", ","], "".join(map(str, self.tags))
        return next((mark for mark in marks if mark not in spelled), "\t")

    def columns(self, p: Floats, prefix: str = "", batch: Batch | None = None) -> Columns:
        separator = self.separator
        joined = from_strings([separator.join(map(str, x)) for x in self.listed(self.chosen(p))])
        columns = [joined, *_split(p[:, self.positions])]
        return dict(zip(output_names(self.tags, prefix), columns, strict=True))

    def record(self, p: Floats, batch: Batch | None = None) -> dict[str, Any]:
        by_tag = dict(zip(map(str, self.tags), p[self.positions].tolist(), strict=True))
        return {"prediction": self.listed(self.chosen(p[None]))[0], "probabilities": by_tag}

    def measures(self, record: dict[str, Any], label: Any) -> dict[str, float]:
        tags = set(self.kind.tags_in(label if isinstance(label, str) else json.dumps(label)))
        p = [x if tag in tags else 1 - x for tag, x in record["probabilities"].items()]
        is_right = tags == set(map(str, record["prediction"]))
        return {"accuracy": float(is_right), "log_loss": _log_loss(p)}


def _log_loss(p: list[float]) -> float:
    return float(-np.log(np.maximum(p, 1e-15)).mean())


def _split(p: Floats) -> list[pa.Array]:
    return list(map(from_numpy, p.T))


def output_names(classes: Sequence[Any], prefix: str = "") -> list[str]:
    """
    >>> output_names(["no", "yes"], prefix="churn_")
    ['churn_prediction', 'churn_p_no', 'churn_p_yes']
    """
    return [f"{prefix}prediction", *(f"{prefix}p_{label}" for label in classes)]


def refuse_collisions(outputs: Iterable[str], inputs: Iterable[str]) -> None:
    """Refuse an output that has the name of a column which is passed through."""
    taken = {name.casefold() for name in inputs}
    if clash := next((name for name in outputs if name.casefold() in taken), None):
        raise DecibanError(
            f"The output column {clash!r} would collide with an input column. "
            "Give the outputs a prefix, with --prefix (prefix= in Python)."
        )


def label_array(classes: Sequence[Any]) -> pa.Array:
    """The labels as numbers or booleans where they all are that, and otherwise as text."""
    if {type(label) for label in classes} in ({int}, {float}, {bool}):
        values = np.array(classes)
        if values.dtype != object:
            return from_numpy(values)
    return from_strings([str(label) for label in classes])
