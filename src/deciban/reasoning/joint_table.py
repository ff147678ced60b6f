"""A full joint distribution of a few discrete variables."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from deciban.counts import Tokeniser
from deciban.display.html import notebook
from deciban.errors import DecibanError, listing, suggestion, warn
from deciban.families.options import amount
from deciban.kernels.arrays import owners
from deciban.reasoning.hypotheses import known, summing
from deciban.tables import Batch, Notes, Reading, as_source, infer_schema, label_key
from deciban.tables.names import locate
from deciban.tables.output import Table, printable

Outcome = tuple[Any, ...]


class Independence(NamedTuple):
    """How far two variables are from independent. It is true if they are, up to rounding.

    `gap` is the largest difference between P(a, b) and P(a)·P(b). A counted table also has the
    `p_value` of Pearson's test: how often chance alone would stray so far in so many rows.
    """

    gap: float
    p_value: float | None

    def __bool__(self) -> bool:
        return self.gap < 1e-9


class JointTable:
    """The probability of each combination of values. One that is left out has probability 0.

    A question names values by keyword or, where a name is no identifier, in a mapping.

    >>> table = JointTable({(1, 1): 0.25, (1, 0): 0.25, (0, 0): 0.5}, names=["rain", "wet"])
    >>> table.probability(rain=1), table.given(rain=1).probability(wet=1)
    (0.5, 0.5)
    """

    def __init__(self, probabilities: Mapping[Any, float], names: Sequence[str]) -> None:
        self.names = (names,) if isinstance(names, str) else tuple(names)
        if len(set(self.names)) < len(self.names):
            raise DecibanError(f"The names {listing(self.names)} repeat. Give each variable one.")
        if not isinstance(probabilities, Mapping):
            raise DecibanError(
                "The probabilities are no mapping. Give one from tuples of values to numbers, or "
                "count a data set with JointTable.count."
            )
        self._cells: dict[Outcome, float] = {}
        for key, p in summing(probabilities, "probabilities").items():
            if len(outcome := key if isinstance(key, tuple) else (key,)) != len(self.names):
                raise DecibanError(f"{key!r} does not fit. Give values of {listing(self.names)}.")
            self._cells[outcome] = p
        #: Each variable's values, by the key under which 2 and "2", or True and "true", are one.
        self._values = {
            name: {label_key(outcome[at]): outcome[at] for outcome in self._cells}
            for at, name in enumerate(self.names)
        }
        #: The number of rows that were counted, or None if the probabilities were given.
        self.rows: float | None = None

    @classmethod
    def from_counts(cls, counts: Mapping[Any, float], names: Sequence[str]) -> "JointTable":
        """A table from how often each combination of values was seen."""
        rows = math.fsum(amount(n, f"The count of {key!r}") for key, n in counts.items())
        if not rows:
            raise DecibanError("Every count is 0. Give at least one above 0.")
        table = cls({key: n / rows for key, n in counts.items()}, names)
        table.rows = rows
        return table

    @classmethod
    def count(
        cls,
        data: Any,
        columns: Sequence[Any] | None = None,
        *,
        words: Mapping[Any, str | Sequence[str]] | None = None,
        weight: Any = None,
    ) -> "JointTable":
        """A table from the rows of anything that a model can read.

        `words` maps a text column to words. Each is a variable that is True where a row has it.
        """
        names, counts = _counted(data, columns, words or {}, weight)
        table = cls.from_counts(counts, names)
        for name in names:
            if any(isinstance(value, bool) for value in table._values[name].values()):
                table._values[name] = {label_key(flag): flag for flag in (False, True)}
        return table

    @property
    def probabilities(self) -> dict[Any, float]:
        """The probability of each tuple of values; with one variable, of each value."""
        return {key if len(key) != 1 else key[0]: p for key, p in self._cells.items()}

    def _matching(self, values: Mapping[str, Any]) -> dict[Outcome, float]:
        cells = self._cells
        for name, value in values.items():
            at, key = self.names.index(known(name, self.names, "variable")), label_key(value)
            if key not in self._values[name]:
                choices = suggestion(value, self._values[name].values())
                raise DecibanError(f"{name!r} is never {value!r} in this table. {choices}")
            cells = {outcome: p for outcome, p in cells.items() if label_key(outcome[at]) == key}
        return cells

    def _derived(self, cells: Mapping[Outcome, float], names: Sequence[str]) -> "JointTable":
        """The table of some variables among some cells."""
        places = [self.names.index(known(name, self.names, "variable")) for name in names]
        total, summed = math.fsum(cells.values()), dict[Outcome, float]()
        for outcome, p in cells.items():
            key = tuple(outcome[at] for at in places)
            summed[key] = min(summed.get(key, 0.0) + p / total, 1.0)
        table = JointTable(summed, names)
        table._values = {name: self._values[name] for name in names}
        table.rows = self.rows and self.rows * total
        return table

    def probability(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> float:
        """The probability that these variables have these values, whatever the others have."""
        return math.fsum(self._matching({**(values or {}), **named}).values())

    def marginal(self, *names: str) -> "JointTable":
        """The table of these variables alone, with the others summed out."""
        return self._derived(self._cells, names)

    def given(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> "JointTable":
        """The table of the other variables, where these have these values."""
        condition = {**(values or {}), **named}
        cells = self._matching(condition)
        if not any(cells.values()):
            raise DecibanError(
                f"{_spelled(condition)} has probability 0, so nothing follows from it. "
                "Give a condition that can hold."
            )
        return self._derived(cells, [name for name in self.names if name not in condition])

    def chain(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> dict[str, float]:
        """The chain rule's factors, P(a), P(b | a), P(c | a, b)..., up to the first that is 0."""
        factors: dict[str, float] = {}
        before: dict[str, Any] = {}
        self._matching(event := {**(values or {}), **named})
        for name, value in event.items():
            p = self.given(before).probability({name: value})
            condition = f" | {_spelled(before)}" if before else ""
            factors[f"P({_spelled({name: value})}{condition})"], before[name] = p, value
            if not p:
                break
        return factors

    def independent(self, first: str, second: str) -> Independence:
        """Whether P(a, b) = P(a)·P(b) for all values. Ask a `given` table for the conditional."""
        from scipy.stats import contingency

        cells = {key: p for key, p in self.marginal(first, second)._cells.items() if p}
        keys = [[label_key(key[side]) for key in cells] for side in (0, 1)]
        rows, columns = (np.unique(side, return_inverse=True)[1] for side in keys)
        joint = np.zeros((rows.max() + 1, columns.max() + 1))
        np.add.at(joint, (rows, columns), list(cells.values()))
        gap = float(np.abs(joint - contingency.expected_freq(joint)).max())
        if self.rows is None:
            return Independence(gap, None)
        test = contingency.chi2_contingency(self.rows * joint, correction=False)
        return Independence(gap, float(test.pvalue))

    def _table(self) -> Table:
        rows = [[*map(str, key), f"{p:.6g}"] for key, p in self._cells.items()]
        return Table("", [*map(str, self.names), "P"], rows, [len(self.names)])

    def _repr_html_(self) -> str:
        return notebook(self._table())

    def __repr__(self) -> str:
        table = self._table()
        cells = [list(map(printable, row)) for row in (table.headings, *table.rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _spelled(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def _counted(
    data: Any, columns: Sequence[Any] | None, words: Mapping[Any, Any], weight: Any
) -> tuple[list[str], dict[Outcome, float]]:
    """The names of the variables, and the weight of each combination of their values."""
    source, notes = as_source(data), Notes()

    def named(column: Any) -> str:
        return source.names[locate(source, column)]

    sought = [(named(text), word) for text, some in words.items() for word in _listed(some)]
    texts = {text for text, _ in sought}
    weighing = {named(weight)} if isinstance(weight, str) else set()
    rest = [name for name in source.names if name not in texts | weighing]
    chosen = rest if columns is None else [named(column) for column in _listed(columns)]
    if both := set(chosen) & (texts | weighing):
        raise DecibanError(f"The column {listing(both)} has two roles. Leave it out of columns.")
    if not chosen and not sought:
        raise DecibanError("There is nothing to count. Name some columns or words.")
    kinds: dict[str, tuple[str, ...]] = dict.fromkeys(rest, ("ignore",))
    kinds |= dict.fromkeys(chosen, ("category",)) | dict.fromkeys(texts, ("text",))
    schema = infer_schema(source, kinds, notes, None, weight)
    totals: dict[Outcome, float] = defaultdict(float)
    for batch in Reading(source, schema, notes, sample_weight=weight):
        cells = [np.array([*x.values, None], object)[x.codes] for x in map(batch.levels, chosen)]
        cells += [_presence(batch, text, word) for text, word in sought]
        weights = repeat(1.0) if batch.weights is None else batch.weights.tolist()
        for row, own in zip(zip(*cells, strict=True), weights, strict=False):
            if None in row:
                notes.count("incomplete", 1, "Skipped {n} row{s} with a missing cell.")
            else:
                totals[row] += own
    if losses := notes.losses():
        warn(" ".join(losses))
    if not totals:
        raise DecibanError(f"No row has a value in each of {listing(chosen)}. Count fewer columns.")
    return [*chosen, *(word for _, word in sought)], dict(sorted(totals.items()))


def _listed(names: Any) -> list[Any]:
    return [names] if isinstance(names, str | int) else list(names)


def _presence(batch: Batch, column: str, word: str) -> Any:
    tokeniser = Tokeniser()
    if len(tokens := tokeniser.words(str(word))) != 1:
        raise DecibanError(f"{word!r} is {len(tokens)} words. Give one word at a time.")
    split = tokeniser.split(batch, column)
    uses = np.array([one == tokens[0] for one in split.words], bool)[split.ids]
    return (np.bincount(owners(split.starts), uses, batch.n_rows) > 0).tolist()
