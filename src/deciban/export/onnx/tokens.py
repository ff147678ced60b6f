"""Sums over the tokens of a text, or the entries of a vector, as operators."""

from collections.abc import Iterator

import numpy as np

from deciban.counts.tokens import PROPORTION_SLACK
from deciban.export.onnx.cells import Cells
from deciban.export.onnx.graph import Graph
from deciban.export.texts import (
    STOPPED,
    UNKNOWN,
    Sum,
    Text,
    braced,
    counts_once,
    members,
    plain_forms,
    ranges,
    required_counts,
    texts_of,
    token_pattern,
    token_table,
)
from deciban.export.writers import with_decomposed
from deciban.forms import TokenSum
from deciban.kernels.arrays import Ints
from deciban.kernels.tokens import INVISIBLE, SPACE, VERSIONS


def token_sums(cells: Cells, forms: list[TokenSum]) -> Iterator[str]:
    for text in texts_of(forms):
        yield from _text_terms(cells, text)
    yield from (_vector_term(cells, form) for form in forms if form.measure.width)


def _text_terms(cells: Cells, text: Text) -> Iterator[str]:
    g = cells.graph
    texts = cells.read(text.column)
    owners, words = _words(g, texts, text)
    present = g.column(g("Not", g("Equal", text.column, g.constant(""))))
    for summed in text.sums:
        sums = _summed(g, texts, _table(g, summed), *_tokens(g, owners, words, summed))
        yield _term(g, summed.form, g.rows(sums, 1), present)


def _table(g: Graph, summed: Sum) -> str:
    """The table. A runtime unpacks a packed one once, as it loads the graph."""
    if (packed := summed.packed()) is None:
        return g.constant(summed.table())

    def whole(numbers: Ints) -> str:
        return g.cast(g.constant(numbers.astype(np.min_scalar_type(numbers.max()))), np.int64)

    shape, width = [len(summed.ids), sum(packed.right.shape)], packed.right.shape[1]
    gaps = np.diff(packed.rows * shape[1] + packed.columns[packed.codes], prepend=0)
    places = g("CumSum", whole(gaps), np.int64(0))
    values = g("Gather", packed.values, whole(packed.codes))
    cells = g("ScatterElements", g("Expand", 0.0, [shape[0] * shape[1]]), places, values)
    return g("MatMul", g("Reshape", cells, shape), np.vstack([np.eye(width), packed.right]))


def _words(g: Graph, texts: str, text: Text) -> tuple[str, str]:
    """The words of all texts, end to end: the text that each is in, and its number."""
    mode = text.tokeniser.mode
    texts = _plain(g, texts) if VERSIONS[text.tokeniser.version].compatible else texts
    lower = g("StringNormalizer", texts, case_change_action="LOWER", locale="C.UTF-8")
    tokens = g.matches(lower, token_pattern(text.tokeniser, braced, normalised=False))
    if mode == "characters":
        spaces = g("RegexFullMatch", tokens, pattern=f"[{ranges(members(SPACE), braced)}]+")
        tokens = g("Where", spaces, g.constant(" "), tokens)
    numbers = g.find(tokens, with_decomposed(text.words) | {"": STOPPED}, UNKNOWN)
    places = g("NonZero", g("Greater", numbers, STOPPED))
    return g("Gather", places, 0, axis=0), g("GatherND", numbers, g("Transpose", places))


def _plain(g: Graph, texts: str) -> str:
    """The texts without invisible characters, and with compatibility forms made plain."""
    odd, invisible = ranges("".join(plain_forms()), braced), ranges(members(INVISIBLE), braced)
    pieces = g.matches(texts, f"[{odd}]|[^{odd}{invisible}]+")
    plain = g.find(pieces, plain_forms(), "")
    return g.joined(g("Where", g("Equal", plain, g.constant("")), pieces, plain))


def _tokens(g: Graph, owners: str, words: str, summed: Sum) -> tuple[str, str]:
    """For each token that counts, its text and its row of the sum's table."""
    rows, order, size = words, summed.form.measure.order, len(summed.ids)
    if order > 1:
        gram = g.cast(words, object)
        for k in range(1, order):
            owner, word = (g.rows(g("Pad", v, [0, k], -1), k) for v in (owners, words))
            word = g.cast(g("Where", g("Equal", owner, owners), word, UNKNOWN), object)
            gram = g("StringConcat", g("StringConcat", gram, g.constant(" ")), word)
        rows = g.find(gram, summed.grams, UNKNOWN)
    if not counts_once(summed.form):
        return owners, rows
    pairs = g("Unique", g("Add", g("Mul", owners, size), rows))
    return g("Div", pairs, size), g("Mod", pairs, size)


def _summed(g: Graph, texts: str, table: str, owners: str, rows: str) -> str:
    values = g("Gather", table, rows, axis=0)
    zeros = g("Expand", 0.0, g("Concat", g("Shape", texts), g("Shape", table, start=1), axis=0))
    places = g("Expand", g.column(owners), g("Shape", values))
    return g("ScatterElements", zeros, places, values, axis=0, reduction="add")


def _vector_term(cells: Cells, form: TokenSum) -> str:
    g, x = cells.graph, cells.read(form.measure.column)
    table = token_table(form, np.arange(form.measure.width or 0))
    amounts, present = x, g.constant(True)
    if counts_once(form):
        amounts = g.cast(g("Greater", x, 0.0), np.float64)
    elif form.measure.weighting == "log":
        whole = g("ReduceSum", x, [1])
        near_one = g("LessOrEqual", g("Abs", g("Sub", whole, 1.0)), PROPORTION_SLACK)
        present = g("And", near_one, g("Greater", g("ReduceMin", x, [1]), 0.0))
        amounts = g("Where", present, g("Log", g("Div", whole, x)), 0.0)
    sums = g("MatMul", amounts, np.where(np.isinf(table), 0.0, table))
    # An infinite score must count only where its entry is above 0.
    for infinity in np.unique(table[np.isinf(table)]):
        met = g("Greater", g("MatMul", amounts, (table == infinity).astype(float)), 0.0)
        sums = g("Add", sums, g("Where", met, infinity, 0.0))
    return _term(g, form, sums, present)


def _term(g: Graph, form: TokenSum, sums: str, present: str) -> str:
    """The form's formula, given the sums of its table's columns over each row's tokens."""
    n_classes = len(form.counted.rows)

    def columns(start: int, end: int) -> str:
        return g("Slice", sums, [start], [end], [1])

    term = columns(0, n_classes)
    if form.power:
        known = g("Max", columns(n_classes, n_classes + 1), 1.0)
        term = g("Div", term, g("Pow", known, float(form.power)))
    if form.constant is not None:
        term = g("Add", term, g("Where", present, form.constant, 0.0))
    if form.required is not None:
        wanted = np.array(required_counts(form), float)
        lacking = g("Less", columns(n_classes + 1, 2 * n_classes + 1), wanted)
        term = g("Where", g("And", present, lacking), -np.inf, term)
    return term
