"""The evaluation of a model of tags."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Annotated, Any

import numpy as np

from deciban.errors import DecibanError, listing
from deciban.evaluation import metrics
from deciban.evaluation.base import Answered, Result, Share, Tested, names_of
from deciban.evaluation.results import ClassMeasures, class_table
from deciban.evaluation.rows import Labelled
from deciban.kernels.arrays import Flags, Floats
from deciban.tables import Coded, Notes
from deciban.tables.output import Table


@dataclass(frozen=True)
class TagMeasures:
    """The macro F1 is the mean over the tags that some row has or was given.

    `accuracy` is the share of rows with all their tags right, and `log_loss` is per row and tag.
    """

    micro_f1: Annotated[float, "Micro F1", ".3f"]
    macro_f1: Annotated[float, "Macro F1", ".3f"]
    precision: Annotated[float, "Precision", ".1%"]
    recall: Annotated[float, "Recall", ".1%"]
    accuracy: Annotated[float, "Every tag right", ".1%"]
    log_loss: Annotated[float, "Log loss", ".4f"]


@dataclass(frozen=True, eq=False)
class TagPredictions(Answered):
    """`truth`, `chosen` and `probabilities` are (rows, tags)."""

    tags: list[Any]
    truth: Flags
    chosen: Flags
    probabilities: Any

    def sums(self) -> Floats:
        """For each tag, the rows where it is rightly given, that have it, and that are given it."""
        weights = np.ones(len(self.rows)) if self.weights is None else self.weights
        return np.array([weights @ x for x in (self.truth & self.chosen, self.truth, self.chosen)])

    def measures(self) -> TagMeasures:
        sums = self.sums()
        micro = ClassMeasures.of(*sums.sum(axis=1).tolist())
        met = [ClassMeasures.of(*own).f1 for own in sums.T.tolist() if any(own)]
        macro_f1 = float(np.mean(met)) if met else 0.0
        accuracy, loss = self.mean(self.shares()["accuracy"][1]), self.mean(self.losses())
        return TagMeasures(micro.f1, macro_f1, micro.precision, micro.recall, accuracy, loss)

    def losses(self) -> Floats:
        p = self.probabilities
        return metrics.surprise(np.where(self.truth, p, 1 - p)).mean(axis=1, dtype=np.float64)  # type: ignore[no-any-return]

    def shares(self) -> dict[str, Share]:
        is_right = (self.truth == self.chosen).all(axis=1)
        return {"accuracy": (np.ones_like(is_right), is_right)}

    def recalls(self) -> Iterator[tuple[Any, Flags, Flags]]:
        for at in np.flatnonzero(self.truth.any(axis=0)).tolist():
            yield self.tags[at], self.truth[:, at], self.chosen[:, at]

    def spelled(self, at: int) -> tuple[Any, Any]:
        truth, chosen = compress(self.tags, self.truth[at]), compress(self.tags, self.chosen[at])
        return sorted(truth, key=str), sorted(chosen, key=str)


@dataclass(frozen=True, eq=False, repr=False)
class TagEvaluation(Result, TagMeasures):
    """The `baseline` gives every row the commonest tags, as many as a row has on average."""

    names, leading = names_of(TagMeasures), ("micro_f1", "accuracy", "log_loss")

    @classmethod
    def answered(
        cls, known: Labelled, parts: list[Tested], model: Any, positive: Any, notes: Notes
    ) -> tuple[TagPredictions, TagPredictions]:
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
        truth, given = np.zeros((2, len(known.rows), len(place)), bool)
        p, usual = np.zeros((2, *truth.shape), np.float32)
        for part, (matrix, own) in zip(parts, marked, strict=True):
            truth[part.at[:, None], [place[tag] for tag in own]] = matrix.astype(bool).toarray()
            at = part.at[:, None], [place[str(tag)] for tag in part.answers.tags]
            given[at] = part.answers.chosen(part.p)
            p[at], usual[at] = (x[:, part.answers.positions] for x in (part.p, part.prior))
        found = TagPredictions([*(tags | new).values()], truth, given, p, **known.beside())
        n_usual = max(round(float(usual.sum(axis=1).mean())), 1)
        commonest = (-usual).argsort(axis=1, kind="stable").argsort(axis=1) < n_usual
        return found, replace(found, chosen=commonest, probabilities=usual)

    @property
    def summary(self) -> str:
        return f"F1 {self.micro_f1:.3f} (micro) and {self.macro_f1:.3f} (macro)"

    @cached_property
    def per_tag(self) -> dict[Any, ClassMeasures]:
        each = map(ClassMeasures.of, *self.predictions.sums().tolist())
        return dict(zip(self.predictions.tags, each, strict=True))

    def calibration(self) -> tuple[Floats, Floats, Floats]:
        found = self.predictions
        weights = None if found.weights is None else found.weights.repeat(len(found.tags))
        bins = metrics.binned(found.probabilities.ravel(), found.truth.ravel(), weights)
        return bins.confidence, bins.accuracy, bins.rows

    def _details(self) -> tuple[list[Table], dict[str, Any]]:
        return [class_table("tag", self.per_tag)], {"per_tag": self.per_tag}
