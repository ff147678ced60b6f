"""A scorer as an ONNX model, in float64 throughout."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from deciban.counts.axes import Levels
from deciban.errors import DecibanError
from deciban.export import cells, texts
from deciban.export.cells import WHOLE, with_decomposed
from deciban.export.onnx.graph import Graph, as_array
from deciban.export.texts import STOPPED, UNKNOWN, Sum, Text, braced, members, ranges
from deciban.export.writers import FORMS, Writer, check_writers, where
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.tokens import INVISIBLE, SPACE, VERSIONS
from deciban.model import Scorer
from deciban.model.answers import AmountAnswers, Answers, TagAnswers, label_array, refuse_collisions
from deciban.tables import Column
from deciban.tables.atomic import atomic_write
from deciban.tables.kinds.date import DAY
from deciban.tables.kinds.text import DIGITS, JOINER

#: The one input of a model that was fitted on a matrix.
MATRIX = "X"

_NUMERAL = r"[-+]?(\d{1,40}[.]?\d*|[.]\d+)([eE][-+]\d\d?)?"
# Times in other spellings than the library's own, and durations, which no operator can convert.
_OTHER_TIME = r"\d{4}-\d\d-\d\d(T.*| .*[-+Z].*| [\d:]{2,5}| .*[.](\d{1,5}|0{6}|\d{7,}))"
_DURATION = r".*\d:\d\d:\d\d[.\d]*"


def to_onnx(answers: Answers, path: str | os.PathLike[str], prefix: str) -> None:
    """Write the graph that gives each row's prediction and probabilities."""
    cells.refuse_unwritable([f"{prefix}prediction"])
    check_writers(answers.scorer, FORMS, vars(Cells), "ONNX")
    writer = Cells(g := Graph(), answers.scorer)
    if not writer.inputs:
        raise DecibanError("The model ignores every column, and a graph needs an input. Use one.")
    prediction, p, interval = writer.outputs(answers)
    outputs: dict[str, tuple[Any, ...]] = {}
    if isinstance(answers, TagAnswers):
        listed = answers.tags
        outputs["prediction"] = prediction.astype(np.int64), np.int64, len(listed)
    elif isinstance(answers, AmountAnswers):
        listed = answers.grades or answers.steps.means.tolist()
        outputs["prediction"] = prediction.flat(), np.float64
        outputs["interval"] = g("Concat", *interval, axis=1), np.float64, len(interval)
    else:
        listed = label_array(answers.scorer.classes).to_pylist()
        outputs["prediction"] = prediction.rows_of(listed), as_array(listed).dtype
    outputs["probabilities"] = p, np.float64, len(listed)
    refuse_collisions([prefix + name for name in outputs], list(writer.inputs))
    for name, (value, dtype, *width) in outputs.items():
        g.output(prefix + name, value, dtype, ["rows", *width])
    content = g.serialised({"classes": json.dumps(listed)})
    with atomic_write(path) as file:
        file.write(content)


class Cells(Writer):
    """Reads cells as the library does, from an input for each column or one for a whole matrix."""

    def __init__(self, g: Graph, scorer: Scorer) -> None:
        super().__init__(scorer)
        self.g, schema = g, scorer.schema
        numeric = all(column.traits.amount or column.traits.binary for column in schema.used)
        self._is_matrix = bool(schema.spread) or (numeric and not schema.named)
        columns = [Column(MATRIX, "vector", width=schema.n_inputs)]
        self.inputs = {}
        for column in columns if self._is_matrix else schema.used:
            dtype = object if column.stored in ("levels", "text") else np.float64
            shape = ["rows", column.width] if column.width else ["rows"]
            self.inputs[column.name] = g.input(column.name, dtype, shape)

    def add_up(self, constants: Floats, terms: Iterable[Any]) -> Any:
        return sum(terms, next(iter(self.inputs.values())).repeated(constants.astype(float)))

    def is_empty(self, column: str) -> Any:
        return (self.inputs[column] == "").column()

    def _zeros(self, stop: Any, why: str) -> Any:
        """Only an index out of range can `stop` a run, and its error names the node."""
        return self.g("Gather", [0], stop.astype(np.int64), name=f"deciban: {why} ({stop.name})")

    def _given(self, column: Column) -> Any:
        if self._is_matrix:
            return self.inputs[MATRIX][[self.schema.input_names.index(column.name)]]
        return self.inputs[column.name].column()

    def number(self, column: Column) -> Any:
        x = self._given(column)
        return where(abs(x) < np.inf, x, np.nan)

    date = number

    def boolean(self, column: Column) -> Any:
        x = self._given(column)
        if column.declared:
            return where(np.isnan(x), x, (x > 0.0).astype(np.float64))
        return where((x == 0.0) | (x == 1.0), x, np.nan)

    def time(self, column: Column) -> Any:
        x, day = self.number(column), float(DAY)
        zeros = self._zeros((x < 0.0) | (x > day), f"give {column.name} in seconds since midnight")
        return where(x == day, 0.0, x + zeros.astype(np.float64))

    def embedding(self, column: Column) -> Any:
        return self.inputs[MATRIX if self._is_matrix else column.name]

    def vector(self, column: Column) -> Any:
        """With 0 for what is not finite."""
        x = where(abs(given := self.embedding(column)) < np.inf, given, 0.0)
        negative = self.g("ReduceMin", x, [1]) < 0.0
        zeros = self._zeros(negative, f"counts cannot be negative, as in {column.name}")
        return x + zeros.astype(np.float64)

    def text(self, column: Column) -> Any:
        """A column of strings after a spare row, since string operators fail on no tokens."""
        return self.g("Concat", ['="0"'], self.inputs[column.name], axis=0)

    def address(self, column: Column) -> Any:
        """Strings have no operator that replaces, so they are cut into pieces and joined again."""
        g, pieces = self.g, self.text(column).matches(f"(?s){DIGITS}|{JOINER}|[^0-9{JOINER}]+")
        spaced = g("StringConcat", g("StringConcat", " ", pieces), " ")
        return where(pieces.is_like(DIGITS), spaced, where(pieces == JOINER, " ", pieces)).joined()

    def category(self, column: Column) -> Any:
        """Trimmed, with 007 for ="007". The spare row is so wrapped, so each split has 2 pieces."""
        g, solid, end = self.g, f"[^{ranges(texts.BLANKS, braced)}]", "\0end"
        text = self.text(column).matches(f"(?s){solid}(.*{solid})?")[0]
        opened = g("StringSplit", text, delimiter='="', maxsplit=1)[1]
        inside = g("StringSplit", g("StringConcat", opened, end), delimiter=f'"{end}')[0]
        return where(text.is_like('(?s)=".*"'), inside, where(text == '="', "", text))

    def level(self, axis: Levels) -> Any:
        text, column, unseen = self.read(axis.column), self.schema[axis.column], len(axis.levels)
        if any(" " in level for level in axis.levels):
            pieces = text.matches("\xa0|[^\xa0]+")
            text = where(pieces == "\xa0", " ", pieces).joined()
        if values := cells.value_slots(axis, column):
            text = where(text.is_like(f"{WHOLE}[.]0+"), text.matches("-?[0-9]+")[0], text)
        slots = text.find(with_decomposed(cells.level_slots(axis, column)), unseen)
        if column.spelling == "numbers" and values:
            # Numerals such as 0.10 go by value. A double may not hold a plain whole one.
            x = where(text.is_like(_NUMERAL) & ~text.is_like(WHOLE), text, "nan").astype(np.float64)
            numbers = {float(key): at for key, at in values.items() if re.fullmatch(_NUMERAL, key)}
            slots = where(slots == unseen, x.find(numbers or {np.inf: unseen}, unseen), slots)
        if column.spelling == "numbers" or cells.reads_times(column):
            pattern, remedy = _OTHER_TIME, "in UTC, as 2024-01-31 09:30:00"
            if column.spelling == "numbers":
                pattern, remedy = _DURATION, "in seconds"
            unread = text.is_like(pattern) & (slots == unseen)
            slots = slots + self._zeros(unread, f"write {column.name} {remedy}")
        return slots.after(1).column()

    def totals(self, text: Text) -> Iterator[Any]:
        g, strings = self.g, self.read(text.column)
        in_texts, words = self._words(strings, text)
        for summed in text.sums:
            owners, rows, order, size = in_texts, words, summed.form.measure.order, len(summed.ids)
            if order > 1:
                gram = words.astype(object)
                for k in range(1, order):
                    owner, word = (g("Pad", x, [0, k], -1).after(k) for x in (owners, words))
                    word = where(owner == owners, word, UNKNOWN).astype(object)
                    gram = g("StringConcat", g("StringConcat", gram, " "), word)
                rows = gram.find(summed.grams, UNKNOWN)
            if texts.counts_once(summed.form):
                pairs = g("Unique", owners * size + rows)
                owners, rows = pairs / size, g("Mod", pairs, size)
            values = g("Gather", self._table(summed), rows)
            shape = g("Concat", g("Shape", strings), g("Shape", values, start=1), axis=0)
            places = g("Expand", owners.column(), g("Shape", values))
            zeros = g("Expand", 0.0, shape)
            yield g("ScatterElements", zeros, places, values, axis=0, reduction="add").after(1)

    def _words(self, strings: Any, text: Text) -> tuple[Any, Any]:
        """The words of all texts, end to end: the text that each is in, and its number."""
        g, tokeniser = self.g, text.tokeniser
        if VERSIONS[tokeniser.version].compatible:
            odd = ranges("".join(texts.plain_forms()), braced)
            pieces = strings.matches(f"[{odd}]|[^{odd}{ranges(members(INVISIBLE), braced)}]+")
            plain = pieces.find(texts.plain_forms(), "")
            strings = where(plain == "", pieces, plain).joined()
        lower = g("StringNormalizer", strings, case_change_action="LOWER", locale="C.UTF-8")
        tokens = lower.matches(texts.token_pattern(tokeniser, braced, normalised=False))
        if tokeniser.mode == "characters":
            tokens = where(tokens.is_like(f"[{ranges(members(SPACE), braced)}]+"), " ", tokens)
        numbers = tokens.find(with_decomposed(text.words) | {"": STOPPED}, UNKNOWN)
        places = g("NonZero", numbers > STOPPED)
        return g("Gather", places, 0), g("GatherND", numbers, g("Transpose", places))

    def _table(self, summed: Sum) -> Any:
        """A runtime unpacks a packed table once, as it loads the graph."""
        if (packed := summed.packed()) is None:
            return texts.token_table(summed.form, summed.ids)

        def whole(numbers: Ints) -> Any:
            return g("Identity", numbers.astype(np.min_scalar_type(numbers.max()))).astype(np.int64)

        g, shape = self.g, [len(summed.ids), sum(packed.right.shape)]
        gaps = np.diff(packed.rows * shape[1] + packed.columns[packed.codes], prepend=0)
        places = g("CumSum", whole(gaps), 0)
        values = g("Gather", packed.values, whole(packed.codes))
        filled = g("ScatterElements", g("Expand", 0.0, [shape[0] * shape[1]]), places, values)
        unpacking = np.vstack([np.eye(packed.right.shape[1]), packed.right])
        return g("Reshape", filled, shape) @ unpacking
