"""Whether a challenger is better than the current model, on rows that neither has learned."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from deciban.display.html import notebook
from deciban.display.pictures import AGAINST, FOR, Bar, Bars
from deciban.display.wording import counted, figure
from deciban.errors import DecibanError
from deciban.estimators import Estimator
from deciban.estimators.learning import warn_of_losses
from deciban.evaluation import validation
from deciban.evaluation.base import MAYBE_LEARNED, MOST_SHOWN, Interval, Measure, Result, plain
from deciban.evaluation.flattery import Audit
from deciban.families.options import whole
from deciban.tables import Notes, as_source
from deciban.tables.output import Table, printable
from deciban.tables.related_schema import shared_key

# On fewer independent rows, a few large losses make the interval too narrow to act on.
_FEWEST_ROWS = 30


@dataclass(frozen=True)
class Difference:
    """A measure of each model, and the challenger's less the current one's with its interval."""

    current: float
    challenger: float
    difference: float
    interval: Interval

    @classmethod
    def of(cls, found: Result, old: Any, new: Any, among: Any = None) -> "Difference":
        """From each row's value under both. The interval is Student's, at 95%."""
        from scipy.special import stdtrit

        gaps = new.astype(np.float64) - old
        mean, n = found.mean(gaps, among), found.effective_rows(gaps, among)
        variance = found.mean((gaps - mean) ** 2, among)
        half = float(stdtrit(n - 1, 0.975)) * math.sqrt(variance / (n - 1)) if n >= 2 else math.nan
        return cls(found.mean(old, among), found.mean(new, among), mean, (mean - half, mean + half))

    def cells(self, style: str | None) -> list[str]:
        both = [figure(x, style) for x in (self.current, self.challenger)]
        return [*both, figure(self.difference, style, self.interval)]


@dataclass(frozen=True)
class Change:
    """A row, counted from 0, to which the two models give different answers."""

    row: int
    label: Any
    current: Any
    challenger: Any


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Two models' results on the same rows. Differences are the challenger's less the current's."""

    current: Result
    challenger: Result
    #: The rows of the data that either had learned, which were left out.
    n_learned: int
    notes: list[str]

    @cached_property
    def differences(self) -> dict[str, Difference]:
        """Those of the loss, of the share of rows that are answered well, and of any cost."""
        old, new = _paired(self.current), _paired(self.challenger)
        return {key: Difference.of(self.current, old[key], new[key]) for key in old if key in new}

    @property
    def difference(self) -> float:
        """That of the log loss, or for amounts of the squared error. Below 0 is better."""
        return self.differences["loss"].difference

    @property
    def interval(self) -> Interval:
        """The 95% interval of the `difference`."""
        return self.differences["loss"].interval

    @cached_property
    def verdict(self) -> str:
        """By its loss, the challenger is "better", "worse" or "not surely better"."""
        (low, high), gaps = self.interval, self.challenger.losses() - self.current.losses()
        # Equal models differ by rounding, which may all lie to one side.
        is_real = abs(self.difference) > 1e-9 * max(self.differences["loss"].current, 1e-3)
        is_sure = is_real and self.current.effective_rows(gaps) >= _FEWEST_ROWS - 1e-6
        if is_sure and (high < 0 or low > 0):
            return "better" if high < 0 else "worse"
        return "not surely better"

    @property
    def better(self) -> bool:
        return self.verdict == "better"

    @cached_property
    def per_class(self) -> dict[Any, Difference]:
        """The recall of each class or tag that has rows, from the greatest loss."""
        old, new = self.current, self.challenger
        theirs = {str(label): hits for label, _, hits in new.recalls()}
        each = {x: Difference.of(old, hits, theirs[str(x)], own) for x, own, hits in old.recalls()}
        return dict(sorted(each.items(), key=lambda found: found[1].difference))

    @cached_property
    def changes(self) -> list[Change]:
        """The rows whose answer changes, from the greatest change in loss."""
        old, new = self.current, self.challenger
        order = np.argsort(-np.abs(new.losses() - old.losses()), kind="stable").tolist()
        every = ((int(old.positions[at]), old.spelled(at), new.spelled(at)[1]) for at in order)
        return [Change(row, label, a, b) for row, (label, a), b in every if str(a) != str(b)]

    @property
    def headline(self) -> str:
        old, loss = self.current, self.differences["loss"]
        how = old.method or " that neither has learned" * (not self.remarks)
        return (
            f"The challenger is {self.verdict}: its {old.loss} is {figure(loss.challenger)} "
            f"against {figure(loss.current)}, on {counted(old.rows, 'row')}{how}."
        )

    @property
    def remarks(self) -> list[str]:
        """What must be said beside the headline."""
        both = {"The current model": self.current, "The challenger": self.challenger}
        return [MAYBE_LEARNED.format(name) for name, own in both.items() if own.maybe_learned]

    def tables(self) -> list[Table]:
        names = self.current.measures | {"loss": Measure(self.current.loss.capitalize(), None)}
        headings = ["Current", "Challenger", "Difference (95% interval)"]
        rows = [[names[k].title, *x.cells(names[k].style)] for k, x in self.differences.items()]
        classes = [[str(label), *x.cells(".1%")] for label, x in self.per_class.items()]
        if len(classes) > MOST_SHOWN:  # Both ends matter, and the middle does not.
            classes[MOST_SHOWN // 2 : -MOST_SHOWN // 2] = [["…", "", "", ""]]
        changes = [
            [f"{x.row + 1:,}", *map(_spelled, (x.label, x.current, x.challenger))]
            for x in self.changes
        ]
        title = f"Rows that change ({len(changes):,}), greatest change first"
        tables = [
            Table("Overall", ["Measure", *headings], rows),
            Table("Recall, from the greatest loss", ["Class", *headings], classes),
            Table(title, ["Row", "Label", *headings[:2]], changes, [0], most=10),
        ]
        return [table for table in tables if table.rows]

    def to_json(self) -> dict[str, Any]:
        keys = "better", "difference", "interval", "differences", "per_class", "changes", "verdict"
        found = {key: getattr(self, key) for key in (*keys, *self.__dataclass_fields__)}
        return plain(found | {"rows": self.current.rows})  # type: ignore[no-any-return]

    def _repr_html_(self) -> str:
        gains = [(str(label), x.difference) for label, x in self.per_class.items()]
        largest = sorted(gains, key=lambda pair: -abs(pair[1]))[:MOST_SHOWN]
        bars = [Bar(name, x, f"{x:+.1%}", FOR if x > 0 else AGAINST) for name, x in largest]
        chart = bars and Bars("Recall gained", bars)
        return notebook(self.headline, *self.remarks, *self.tables(), chart)

    def __repr__(self) -> str:
        notes = [f"Note: {note}" for note in self.notes]
        return "\n".join(map(printable, [self.headline, *self.remarks, *notes]))


def _paired(result: Result) -> dict[str, Any]:
    """Each row's part in the means by which two models are compared."""
    key, costs = next(iter(result.shares)), getattr(result, "costs", None)
    found = {"loss": result.losses(), key: result.shares[key][0]}
    return found if costs is None else found | {"cost": costs}


def _spelled(answer: Any) -> str:
    if isinstance(answer, list):
        return ", ".join(map(str, answer))
    return figure(answer) if isinstance(answer, float) else str(answer)


def compare(
    current: Estimator,
    challenger: Estimator,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    group: Any = None,
    folds: int = validation.FOLDS,
    seed: int = 0,
) -> Comparison:
    """Compare two fitted models on the rows that neither has learned, row by row.

    Two unfitted models are cross-validated on the same `folds`. The other arguments are as in
    `evaluate`. The rows of a `group` count as one in the intervals, and so do copies.

    >>> from deciban import NaiveBayes
    >>> rows = {"x": [i % 2 + i / 99 for i in range(80)], "y": list("ab") * 40}
    >>> compare(NaiveBayes(priors=[0.99, 0.01]), NaiveBayes(), rows, "y").better
    True
    """
    source, notes, models = as_source(X), Notes(), (current, challenger)
    kinds = [getattr(model, "predicts", None) for model in models]
    if all(kinds) and kinds[0] != kinds[1]:
        raise DecibanError(
            f"One model predicts {kinds[0]} and the other {kinds[1]}. Compare two of one kind."
        )
    first = validation.labelled_for(current, source, y, sample_weight, notes)
    both = first, validation.labelled_for(challenger, source, first.y, sample_weight, notes)
    if (is_fitted := current.__sklearn_is_fitted__()) != challenger.__sklearn_is_fitted__():
        raise DecibanError("Only one of the models is fitted. Fit both, or neither.")
    request = validation.Request(notes, whole(folds, "folds", 2), whole(seed, "seed", 0))
    if is_fitted:
        old, new = _of_fitted([*map(Audit, (x.snapshot() for x in models), both)], group, request)
    else:
        groups = (group, *(model.get_params().get("group") for model in models))
        group = next((x for x in groups if x is not None), None)
        old, new = map(partial(validation.of_unfitted, group=group, request=request), models, both)
    warn_of_losses(notes)
    return Comparison(old, new, len(first.truth) - old.rows, notes.messages())


def _of_fitted(audits: list[Audit], group: Any, request: validation.Request) -> Iterator[Result]:
    """The result of each model on the rows that neither has learned."""
    (old, new), doubts = zip(*map(Audit.learned, audits), strict=True)
    source, learned = audits[0].known.source, old | new
    if learned.all():
        raise DecibanError(
            f"Every row of {source.name} was learned by one of the models, and would flatter "
            "it. Give labelled rows that neither was trained or updated on."
        )
    if learned.any():
        request.notes.add(f"Left out {counted(learned.sum(), 'row')} that a model learned.")
    related = audits[1].related(shared_key(source.related) if group is None else group)
    for audit, is_unsure in zip(audits, doubts, strict=True):
        known = replace(audit.known, related=related).take(~learned)
        yield replace(validation.measured(audit.model, known, request), maybe_learned=is_unsure)
