"""The graph's inputs, read as the library reads cells."""

import re
from collections.abc import Callable

import numpy as np

from deciban.counts.axes import Axis, Bins, Levels
from deciban.export.onnx.graph import Graph
from deciban.export.texts import BLANKS, braced, ranges
from deciban.export.writers import (
    DATE_STEPS,
    WHOLE,
    entry_columns,
    level_slots,
    reads_times,
    value_slots,
    with_decomposed,
)
from deciban.tables import Column, Schema
from deciban.tables.kinds.date import DAY
from deciban.tables.kinds.text import DIGITS, JOINER
from deciban.tables.kinds.vector import LARGEST

#: The one input of a model that was fitted on a matrix.
MATRIX = "X"

_NUMERAL = r"[-+]?(\d{1,40}[.]?\d*|[.]\d+)([eE][-+]\d\d?)?"
# Times in other spellings than the library's own, and durations, which no operator can convert.
_OTHER_TIME = r"\d{4}-\d\d-\d\d(T.*| .*[-+Z].*| [\d:]{2,5}| .*[.](\d{1,5}|0{6}|\d{7,}))"
_DURATION = r".*\d:\d\d:\d\d[.\d]*"


class Cells:
    """There is an input for each column, or one for a whole matrix."""

    def __init__(self, graph: Graph, schema: Schema) -> None:
        self.graph, self.schema = graph, schema
        self._read: dict[str | Axis, str] = {}
        numeric = all(column.traits.amount or column.traits.binary for column in schema.used)
        self._is_matrix = bool(schema.spread) or (numeric and not schema.named)
        if self._is_matrix:
            self.inputs = [graph.input(MATRIX, np.float64, schema.n_inputs)]
            return
        self.inputs = [
            graph.input(column.name, object)
            if column.stored in ("levels", "text")
            else graph.input(column.name, np.float64, *filter(None, [column.width]))
            for column in entry_columns(schema)
        ]

    def read(self, name: str) -> str:
        """A column's values. A number is (rows,), with NaN where it is missing."""
        if name not in self._read:
            self._read[name] = KINDS[self.schema[name].kind](self, self.schema[name])
        return self._read[name]

    def is_finite(self, x: str) -> str:
        return self.graph("Less", self.graph("Abs", x), np.inf)

    def vector(self, column: Column) -> str:
        """(rows, entries), with 0 for what is not finite."""
        g, x = self.graph, MATRIX if self._is_matrix else column.name
        x = g("Where", self.is_finite(x), x, 0.0)
        negative = g("Less", g("ReduceMin", x, [1]), 0.0)
        refusal = f"counts cannot be negative, as in {column.name}"
        return g("Add", x, g.cast(self._stop_if(negative, refusal), np.float64))

    def embedding(self, column: Column) -> str:
        """(rows, entries), with zeros for a row that has an unusable entry."""
        g, x = self.graph, MATRIX if self._is_matrix else column.name
        usable = g.cast(g("LessOrEqual", g("Abs", x), LARGEST), np.float64)
        return g("Where", g("Greater", g("ReduceMin", usable, [1]), 0.0), x, 0.0)

    def _stop_if(self, flags: str, why: str) -> str:
        """Zeros. Only an index out of range can stop a run, and its error names the node."""
        g = self.graph
        return g("Gather", [0], g.cast(flags, np.int64), name=f"deciban: {why} ({flags})")

    def text(self, column: Column) -> str:
        """A column of strings after a spare row, since string operators fail on no tokens."""
        return self.graph("Concat", np.array(['="0"'], object), column.name, axis=0)

    def address(self, column: Column) -> str:
        """Strings have no operator that replaces, so they are cut into pieces and joined again."""
        g, space = self.graph, self.graph.constant(" ")
        pieces = g.matches(self.text(column), f"(?s){DIGITS}|{JOINER}|[^0-9{JOINER}]+")
        spaced = g("StringConcat", g("StringConcat", space, pieces), space)
        pieces = g("Where", g("RegexFullMatch", pieces, pattern=DIGITS), spaced, pieces)
        pieces = g("Where", g("Equal", pieces, g.constant(JOINER)), space, pieces)
        pad = g("Expand", g.constant(""), g("Concat", g("Shape", pieces, end=1), [1], axis=0))
        for _ in range(26):  # Each step halves the pieces, of which no cell has 2^26.
            pieces = g("Concat", pieces, pad, axis=1)
            even, odd = (g("Slice", pieces, [a], [b], [1], [2]) for a, b in ((0, -1), (1, 2**62)))
            pieces = g("StringConcat", even, odd)
        return g("Gather", pieces, 0, axis=1)

    def time(self, column: Column) -> str:
        """It is given in seconds since midnight."""
        g, x = self.graph, self.number(column)
        outside = g("Or", g("Less", x, 0.0), g("Greater", x, float(DAY)))
        stop = self._stop_if(outside, f"give {column.name} in seconds since midnight")
        return g("Where", g("Equal", x, float(DAY)), 0.0, g("Add", x, g.cast(stop, np.float64)))

    def _given(self, column: Column) -> str:
        if not self._is_matrix:
            return column.name
        return self.graph("Gather", MATRIX, self.schema.input_names.index(column.name), axis=1)

    def number(self, column: Column) -> str:
        x = self._given(column)
        return self.graph("Where", self.is_finite(x), x, np.nan)

    def boolean(self, column: Column) -> str:
        g, x = self.graph, self._given(column)
        if column.declared:
            return g("Where", g("IsNaN", x), x, g.cast(g("Greater", x, 0.0), np.float64))
        return g("Where", g("Or", g("Equal", x, 0.0), g("Equal", x, 1.0)), x, np.nan)

    def category(self, column: Column) -> str:
        solid = f"[^{ranges(BLANKS, braced)}]"
        return self._unwrapped(self._first(self.text(column), f"(?s){solid}(.*{solid})?"))

    def slot(self, axis: Axis) -> str:
        if axis not in self._read:
            self._read[axis] = self._bin(axis) if isinstance(axis, Bins) else self._level(axis)
        return self._read[axis]

    def _bin(self, axis: Bins) -> str:
        g, x = self.graph, self.read(axis.column)
        for times, plus, over, modulus in DATE_STEPS[axis.part] if axis.part else ():
            x = g("Floor", g("Div", g("Add", g("Mul", x, float(times)), float(plus)), float(over)))
            if modulus:
                cycles = g("Floor", g("Div", x, float(modulus)))
                x = g("Sub", x, g("Mul", cycles, float(modulus)))
        above = g.cast(g("Greater", g.column(x), [*axis.edges, np.inf]), np.int64)
        return g("Where", g("IsNaN", x), axis.slot(None), g("ReduceSum", above, [1], keepdims=0))

    def _level(self, axis: Levels) -> str:
        g, text = self.graph, self.read(axis.column)
        if any(" " in level for level in axis.levels):
            pieces = g.matches(text, "\xa0|[^\xa0]+")
            text = g.joined(
                g("Where", g("Equal", pieces, g.constant("\xa0")), g.constant(" "), pieces)
            )
        column, unseen = self.schema[axis.column], len(axis.levels)
        if values := value_slots(axis, column):
            padded = g("RegexFullMatch", text, pattern=f"{WHOLE}[.]0+")
            text = g("Where", padded, self._first(text, "-?[0-9]+"), text)
        slots = g.find(text, with_decomposed(level_slots(axis, column)), unseen)
        if column.spelling == "numbers" and values:
            slots = g(
                "Where", g("Equal", slots, unseen), self._by_value(text, values, unseen), slots
            )
        if column.spelling == "numbers" or reads_times(column):
            pattern, remedy = _OTHER_TIME, "in UTC, as 2024-01-31 09:30:00"
            if column.spelling == "numbers":
                pattern, remedy = _DURATION, "in seconds"
            unread = g("And", g("RegexFullMatch", text, pattern=pattern), g("Equal", slots, unseen))
            slots = g("Add", slots, self._stop_if(unread, f"write {column.name} {remedy}"))
        return g.rows(slots, 1)

    def _by_value(self, texts: str, values: dict[str, int], unseen: int) -> str:
        """The slots of numerals such as 0.10. A double may not hold a plain whole one."""
        g = self.graph
        is_numeral, is_whole = (g("RegexFullMatch", texts, pattern=x) for x in (_NUMERAL, WHOLE))
        x = g("Where", g("And", is_numeral, g("Not", is_whole)), texts, g.constant("nan"))
        numbers = {float(key): slot for key, slot in values.items() if re.fullmatch(_NUMERAL, key)}
        return g.find(g.cast(x, np.float64), numbers or {np.inf: unseen}, unseen)

    def _first(self, texts: str, pattern: str) -> str:
        return self.graph("Gather", self.graph.matches(texts, pattern), 0, axis=1)

    def _unwrapped(self, texts: str) -> str:
        """007 for ="007". The spare row is of that form, so each split gives a second piece."""
        g, end = self.graph, "\0end"
        pieces, _ = g.several(2, "StringSplit", texts, delimiter='="', maxsplit=1)
        marked = g("StringConcat", g("Gather", pieces, 1, axis=1), g.constant(end))
        pieces, _ = g.several(2, "StringSplit", marked, delimiter=f'"{end}')
        wrapped = g("RegexFullMatch", texts, pattern='(?s)=".*"')
        texts = g("Where", g("Equal", texts, g.constant('="')), g.constant(""), texts)
        return g("Where", wrapped, g("Gather", pieces, 0, axis=1), texts)


#: How each kind is read.
KINDS: dict[str, Callable[[Cells, Column], str]] = {
    "number": Cells.number,
    "boolean": Cells.boolean,
    "date": Cells.number,
    "time": Cells.time,
    "address": Cells.address,
    "category": Cells.category,
    "text": Cells.text,
    "vector": Cells.vector,
    "embedding": Cells.embedding,
}
