"""A model's formulas, written once as numpy would have them, for each target to spell."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from deciban.counts.axes import Axis, Bins, Levels, Part
from deciban.counts.tokens import PROPORTION_SLACK
from deciban.errors import DecibanError
from deciban.export.texts import Text, counts_once, texts_of, token_table
from deciban.forms import Curve, Form, Linear, Lookup, Support, TokenSum
from deciban.kernels.arrays import Floats
from deciban.model import Scorer
from deciban.model.answers import AmountAnswers, Answers, ClassAnswers, TagAnswers
from deciban.tables.amounts import SHARES
from deciban.tables.kinds.vector import LARGEST

#: How ONNX and SQL spell numpy's functions. A missing value is NaN in one and NULL in the other.
OPERATORS = {
    "add": ("Add", "({} + {})"),
    "subtract": ("Sub", "({} - {})"),
    "multiply": ("Mul", "{} * {}"),
    "divide": ("Div", "{} / ({})"),
    "power": ("Pow", "power({}, {})"),
    "absolute": ("Abs", "abs({})"),
    "floor": ("Floor", "floor({})"),
    "log": ("Log", "ln({})"),
    # PostgreSQL stops where exp, or a product with its result, would underflow.
    "exp": ("Exp", "CASE WHEN {0} > -600 THEN exp({0}) ELSE 0 END"),
    "minimum": ("Min", "{sql.least}({}, {})"),
    "maximum": ("Max", "{sql.greatest}({}, {})"),
    "equal": ("Equal", "{} = {}"),
    "less": ("Less", "{} < {}"),
    "less_equal": ("LessOrEqual", "{} <= {}"),
    "greater": ("Greater", "{} > {}"),
    "greater_equal": ("GreaterOrEqual", "{} >= {}"),
    "isnan": ("IsNaN", "{} IS NULL"),
    "invert": ("Not", "NOT ({})"),
    "bitwise_and": ("And", "{} AND {}"),
    "bitwise_or": ("Or", "({} OR {})"),
    "where": ("Where", "CASE WHEN {} THEN {} ELSE {} END"),
}

#: A part of a date comes from its seconds by steps of x -> floor((a·x + b) / d) mod m, given as
#: (a, b, d, m), so that no engine's calendar or time zone is involved. Months are found through
#: the day of the century and then of the year, both begun in March so that leap days come last.
_DATE_STEPS: dict[Part, list[tuple[int, int, int, int | None]]] = {
    "hour": [(1, 0, 3600, 24)],
    "weekday": [(1, 0, 86_400, None), (1, 3, 1, 7)],
    "month": [
        (1, 0, 86_400, None),
        (4, 4 * 719_468 + 3, 1, 146_097),
        (1, 0, 4, None),
        (4, 3, 1, 1461),
        (1, 0, 4, None),
        (5, 2 + 2 * 153, 153, 12),
        (1, 1, 1, None),
    ],
}


class Value(NDArrayOperatorsMixin, ABC):
    """Stands for an array of (rows, columns), and writes down what is done with it.

    Beside the `OPERATORS`, it has `astype`, `@` with constants, and slices of its columns. Along
    each row it has `sum`, `all`, `max` and `argmax`. One column can be the index in
    `rows_of(table)`, and can count the `edges_below` it.
    """

    @abstractmethod
    def apply(self, operator: str, *inputs: Any) -> Any:
        """One of the `OPERATORS`, on values and constants, which are broadcast."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **_: Any) -> Any:
        return self.apply(ufunc.__name__, *inputs)


def where(condition: Any, chosen: Any, other: Any) -> Any:
    return condition.apply("where", condition, chosen, other)


def _share(x: Any) -> Any:
    return np.minimum(np.maximum(x, 0.0), 1.0)


def _log(x: Any) -> Any:
    return where(x > 0.0, np.log(x), np.nan)


def check_writers(
    scorer: Scorer, forms: Container[type[Form]], kinds: Container[str], target: str
) -> None:
    """Refuse, by the name of its column, what the target could not score as the library does."""
    for form in scorer.forms:
        if form.refusal:
            raise DecibanError(form.refusal)
        for column in map(scorer.schema.__getitem__, form.columns):
            if type(form) not in forms or column.kind not in kinds:
                raise DecibanError(
                    f"{target} cannot score the {column.kind} column {column.name!r}. Train with "
                    f"--column {column.name + '=ignore'!r} (columns= in Python) to score the rest."
                )


class Writer(ABC):
    """The formulas. A target reads each kind of column by a method of the kind's name.

    That gives a `Value` for a number, which is finite or missing, and for a vector's entries.
    """

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.schema, self.known = scorer, scorer.schema, dict[str | Axis, Any]()

    def read(self, what: str | Axis) -> Any:
        """A column's cell, or its slot on an axis."""
        if what not in self.known:
            if isinstance(what, str):
                self.known[what] = getattr(self, self.schema[what].kind)(self.schema[what])
            else:
                self.known[what] = self.level(what) if isinstance(what, Levels) else self._bin(what)
        return self.known[what]

    @abstractmethod
    def level(self, axis: Levels) -> Any:
        """The slot of a category's cell."""

    @abstractmethod
    def is_empty(self, column: str) -> Any:
        """Whether a text is missing."""

    @abstractmethod
    def totals(self, text: Text) -> Iterator[Any]:
        """For each of the text's sums, its table's rows added up over a cell's tokens."""

    @abstractmethod
    def add_up(self, constants: Floats, terms: Iterable[Any]) -> Any:
        """The sum of any number of terms."""

    def named(self, value: Any) -> Any:
        """A value that is to be worked out once, however often it is used."""
        return value

    def exact(self, constants: Any) -> Any:
        """Constants that cells are compared with, and so must be right to the last bit."""
        return np.asarray(constants, np.float64)

    def outputs(self, answers: Answers) -> tuple[Any, Any, list[Any]]:
        """The prediction, the probabilities, and the ends of any interval.

        The prediction is a class's position, an amount, or whether each tag is given.
        """
        scores = self._scores()
        if isinstance(answers, TagAnswers):
            odds_against = np.exp(np.minimum(0.0 - scores[answers.positions], 600.0))
            p = self.named(1.0 / (1.0 + odds_against))
            return p >= answers.thresholds, p, []
        top, prior = self.named(scores.max()), np.exp(self.scorer.log_prior)
        odds = self.named(where(abs(top) < np.inf, np.exp(scores - top), prior))
        p = self.named(odds / self.named(odds.sum()))
        if isinstance(answers, AmountAnswers):
            return self._amounts(answers, p)
        assert isinstance(answers, ClassAnswers)
        merits = p if answers.costs is None else self.named(p @ -answers.costs)
        return merits.argmax(), p, []

    def _amounts(self, answers: AmountAnswers, p: Any) -> tuple[Any, Any, list[Any]]:
        """As in `Steps.mean` and `Steps.quantiles`."""
        from scipy.special import ndtri

        moves, steps, interval = [], answers.steps, []
        for trend in self.scorer.trends:
            x, low, high = self.read(trend.column), self.exact(trend.low), self.exact(trend.high)
            beyond = where(x < low, x - low, where(x > high, x - high, 0.0))
            moves.append(beyond * float(trend.slope))
        shift, before = (
            self.add_up(np.zeros(1), moves),
            self.named(p @ np.tri(len(steps.means), k=-1).T),
        )
        doubts = answers.doubt * ndtri(answers.quantiles).clip(-8, 8)
        for share, doubt in zip(steps.widened(answers.quantiles), doubts, strict=True):
            step = self.named((before[1:] < share).astype(np.int64).sum())
            amount = step.rows_of(steps.spans[:, :1])
            if (rises := np.diff(steps.spans)).any():
                reached = (share - before) / np.maximum(p, 1e-100)
                within = self.named(where(step == np.arange(len(rises)), reached, 0.0).sum())
                parts = _share((within - np.array(SHARES[:-1])) / np.diff(SHARES))
                amount = amount + (step.rows_of(rises) * parts).sum()
            interval.append(amount + (shift + abs(shift) * doubt))
        return p @ steps.means[:, None] + shift, p, interval

    def _scores(self) -> Any:
        """Each class's raw score, with the shares of the weights as in `Gaps.shares`."""
        if (gaps := self.scorer.gaps) is None:
            return self._sum(self.scorer.bias, self.scorer.forms)
        pairs = zip(gaps.columns, gaps.costs.astype(float), strict=True)
        terms = (where(self._is_gap(c.name), costs, 0.0) for c, costs in pairs if costs.any())
        ramps = self.named(_share(self.add_up(gaps.starts, terms)))
        moved, little_known = self.named(np.minimum(ramps[:1] + ramps[1:2], 1.0)), ramps[2:]
        scores: Any = self.scorer.log_prior
        for part in gaps.parts:
            whole, half, little = part.factors.astype(float)
            partly = (1.0 - little_known) * half + little_known * little
            factor = self.named((1.0 - moved) * whole + moved * partly)
            own = self._sum(part.offsets, part.forms)
            scores = self.named(scores + where(factor == 0.0, 0.0, factor * own))
        return scores

    def _is_gap(self, column: str) -> Any:
        if (stored := self.schema[column].stored) != "levels":
            return self.is_empty(column) if stored == "text" else np.isnan(self.read(column))
        axes = [axis for form in self.scorer.forms for axis in form.axes if axis.column == column]
        axis = axes[-1] if axes else Levels(column, ())
        return self.read(axis) == axis.slot(None)

    def _sum(self, constants: Floats, forms: Sequence[Form]) -> Any:
        def terms() -> Iterator[Any]:
            for form in forms:
                yield from FORMS[type(form)](self, form)
            for text in texts_of(form for form in forms if isinstance(form, TokenSum)):
                present = ~self.is_empty(text.column)
                for summed, totals in zip(text.sums, self.totals(text), strict=True):
                    yield self._token_term(summed.form, totals, present)

        return self.add_up(constants, terms())

    def _bin(self, axis: Bins) -> Any:
        x = self.read(axis.column)
        for times, plus, over, modulus in _DATE_STEPS[axis.part] if axis.part else ():
            x = np.floor((x * float(times) + float(plus)) / float(over))
            if modulus:
                x = x - np.floor(x / float(modulus)) * float(modulus)
        x = self.named(x)
        return self.named(where(np.isnan(x), axis.slot(None), x.edges_below(axis.edges)))

    def _lookup(self, form: Lookup) -> Iterator[Any]:
        index = self.read(form.axes[0])
        for axis in form.axes[1:]:
            index = self.named(index * axis.size + self.read(axis))
        yield index.rows_of(form.table)

    def _curve(self, form: Curve) -> Iterator[Any]:
        x, support = self.read(form.column), form.support
        if support != Support():
            low, high = self.exact(support.low), self.exact(support.high)
            inside = (x > low) & (x < high) if support.open else (x >= low) & (x <= high)
            if support.whole:  # Spark's floor stops at the largest integer.
                inside = inside & ((abs(x) > 1e18) | (x == np.floor(x)))
            x = self.named(where(inside, x, np.nan))
        if form.clip:
            low, high = map(self.exact, form.clip)
            x = self.named(where(x < low, low, where(x > high, high, x)))
        for piece in form.pieces:
            t = self.named(_log(x)) if piece.transform == "log" else x
            if piece.transform == "log1m":  # 1 - x would lose a small x, and no engine has log1p.
                t = self.named(where(abs(x) < 1e-5, x * (x * -0.5 - 1.0), _log(1.0 - x)))
            centre, *shape = piece.shape
            d = t - self.exact(centre) if centre.any() else t
            yield where(np.isnan(t), 0.0, self.parabola(d, *shape))
        if form.bounds is not None:
            low, high = map(self.exact, form.bounds)
            yield where((x < low) | (x > high), -np.inf, 0.0)

    def parabola(self, d: Any, constant: Floats, slope: Floats, scale: Floats) -> Any:
        line = constant + slope * d if slope.any() else constant
        return line - (scale * d) ** 2.0 if scale.any() else line

    def _linear(self, form: Linear) -> Iterator[Any]:
        x = self.read(form.measure.column)
        present = self.named((abs(x) <= float(LARGEST)).all() & ~(x == 0.0).all())
        yield self.named(where(present, x @ form.slopes + form.constant, 0.0))

    def _vector(self, form: TokenSum) -> Iterator[Any]:
        """A sum over the entries of a vector. Those over texts go by column, to cut each once."""
        if form.measure.width is None:
            return
        amounts = x = self.read(form.measure.column)
        table, present = token_table(form, np.arange(form.measure.width)), None
        if counts_once(form):
            amounts = (x > 0.0).astype(np.float64)
        elif form.measure.weighting == "log":
            whole = self.named(x.sum())
            present = self.named((x > 0.0).all() & (abs(whole - 1.0) <= PROPORTION_SLACK))
            amounts = where(present, np.log(whole / x), 0.0)
        totals = amounts @ np.where(np.isinf(table), 0.0, table)
        # An infinite score must count only where its entry is above 0.
        for infinity in np.unique(table[np.isinf(table)]):
            is_met = amounts @ (table == infinity).astype(float) > 0.0
            totals = totals + where(is_met, infinity, 0.0)
        yield self._token_term(form, totals, present)

    def _token_term(self, form: TokenSum, totals: Any, present: Any) -> Any:
        """The form's formula, given the sums of its table's columns over a row's tokens."""
        n = len(form.counted.rows)
        term, extra = totals[:n], form.constant
        if form.power:
            term = term / self.named(np.maximum(totals[n : n + 1], 1.0) ** float(form.power))
        if form.required is not None:
            wanted = form.required[form.known_ids()].sum(axis=0).astype(float)
            extra = where(totals[n + 1 :] < wanted, -np.inf, 0.0 if extra is None else extra)
        if extra is None:
            return term
        return term + (extra if present is None else where(present, extra, 0.0))


#: The terms of each type of form, each with a column per class.
FORMS: dict[type[Form], Callable[[Writer, Any], Iterator[Any]]] = {
    Curve: Writer._curve,
    Linear: Writer._linear,
    Lookup: Writer._lookup,
    TokenSum: Writer._vector,
}
