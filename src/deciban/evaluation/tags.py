"""The evaluation of a model of tags."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from deciban.display.wording import share
from deciban.errors import DecibanError, listing
from deciban.evaluation import metrics
from deciban.evaluation.base import Measure, Mistake, Result, Share, Tested
from deciban.evaluation.classes import ClassMeasures, class_table
from deciban.evaluation.rows import Labelled
from deciban.kernels.arrays import Flags, Floats
from deciban.tables import Coded, Notes
from deciban.tables.output import Table


class TagEvaluation(Result):
    """`truth`, `chosen` and `probabilities` are (rows, tags).

    The `baseline` gives every row the commonest tags, as many as a row has on average.
    """

    micro_f1 = Measure("Micro F1", ".3f", lambda x: x._pooled.f1)
    #: The mean over the tags that some row has or was given.
    macro_f1 = Measure("Macro F1", ".3f", lambda x: x._mean_f1())
    precision = Measure("Precision", ".1%", lambda x: x._pooled.precision)
    recall = Measure("Recall", ".1%", lambda x: x._pooled.recall)
    accuracy = Measure("Every tag right")
    #: For each row and tag.
    log_loss = Measure("Log loss", ".4f", lambda x: x.mean(x.losses()), (0, math.inf))

    leading = "micro_f1", "accuracy", "log_loss"

    @classmethod
    def of(cls, known: Labelled, parts: list[Tested], model: Any, notes: Notes) -> Self:
        cells = Coded(known.truth.astype(np.int32), known.values)
        marked = [part.answers.kind.matrix(cells.take(part.at)) for part in parts]
        tags = {str(tag): tag for part in parts for tag in part.answers.tags}
        if new := {tag: tag for _, own in marked for tag in own if tag not in tags}:
            if len(new) == len({tag for _, own in marked for tag in own}):
                raise DecibanError(
                    f"The rows have the tags {listing(new)}, and the model knows only "
                    f"{listing(tags)}. Check the target and the separator, and spell the tags as "
                    "in training."
                )
            notes.add(f"The model has never seen {listing(new)}, which count as missed.", lost=True)
        place = {key: at for at, key in enumerate(tags | new)}
        truth, given = np.zeros((2, len(known.truth), len(place)), bool)
        p, usual = np.zeros((2, *truth.shape), np.float32)
        for part, (matrix, own) in zip(parts, marked, strict=True):
            truth[part.at[:, None], [place[tag] for tag in own]] = matrix.astype(bool).toarray()
            at = part.at[:, None], [place[str(tag)] for tag in part.answers.tags]
            given[at] = part.answers.chosen(part.p)
            p[at], usual[at] = (x[:, part.answers.positions] for x in (part.p, part.prior))
        n_usual = max(round(float(usual.sum(axis=1).mean())), 1)
        commonest = (-usual).argsort(axis=1, kind="stable").argsort(axis=1) < n_usual
        guesses = cls([*(tags | new).values()], truth, commonest, usual, *known.beside)
        return replace(guesses, chosen=given, probabilities=p, guesses=guesses)

    @cached_property
    def _sums(self) -> Floats:
        """For each tag, the rows where it is rightly given, that have it, and that are given it."""
        weights = np.ones(self.rows) if self.weights is None else self.weights
        return np.array([weights @ x for x in (self.truth & self.chosen, self.truth, self.chosen)])

    @property
    def _pooled(self) -> ClassMeasures:
        return ClassMeasures.of(*self._sums.sum(axis=1).tolist())

    def _each(self) -> list[ClassMeasures]:
        return list(map(ClassMeasures.of, *self._sums.tolist()))

    def _mean_f1(self) -> float:
        return float(np.mean([x.f1 for x in self._each() if x.rows or x.given] or 0))

    @cached_property
    def per_tag(self) -> dict[Any, ClassMeasures]:
        return dict(zip(self.classes, self._each(), strict=True))

    def breakdown(self, fewest: float = 0) -> Table:
        return class_table("tag", self.classes, self._each())

    @cached_property
    def shares(self) -> dict[str, Share]:
        return {"accuracy": ((self.truth == self.chosen).all(axis=1), None)}

    @property
    def summary(self) -> str:
        return f"F1 {self.micro_f1:.3f} (micro) and {self.macro_f1:.3f} (macro)"

    def losses(self) -> Floats:
        p = np.where(self.truth, self.probabilities, 1 - self.probabilities)
        return np.asarray(metrics.surprise(p).mean(axis=1, dtype=np.float64))

    def doubts(self) -> Floats:
        p = self.probabilities
        return np.asarray(np.where(self.chosen, 1 - p, p).sum(axis=1))

    def spelled(self, at: int) -> tuple[Any, Any]:
        truth, chosen = (compress(self.classes, x[at]) for x in (self.truth, self.chosen))
        return sorted(truth, key=str), sorted(chosen, key=str)

    def recalls(self) -> Iterator[tuple[Any, Flags, Flags]]:
        for at in np.flatnonzero(self.truth.any(axis=0)).tolist():
            yield self.classes[at], self.truth[:, at], self.chosen[:, at]

    def calibration(self) -> metrics.Reliability:
        weights = None if self.weights is None else self.weights.repeat(len(self.classes))
        return metrics.binned(self.probabilities.ravel(), self.truth.ravel(), weights)

    def mistakes(self, most: int) -> Iterator[Mistake]:
        for c, tag in enumerate(self.classes):
            truth, given, p = self.truth[:, c], self.chosen[:, c], self.probabilities[:, c]
            sorts = [("missed", truth, -1, "have it"), ("wrongly given", given, 1, "got it")]
            for what, among, sign, whose in sorts if p.any() else ():  # Else the model lacks it.
                if len(at := np.flatnonzero(among & (truth != given))):
                    remark = f"{share(self.mean(truth != given, among))} of those that {whose}"
                    yield Mistake(
                        f"{tag} {what}", at[np.argsort(-sign * p[at])], remark, (c,), sign
                    )

    def _json(self) -> dict[str, Any]:
        return {"per_tag": self.per_tag}
