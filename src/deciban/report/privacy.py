"""What a page may hold: no word, run, level or exact value that only a few rows had.

Everything on a page is read through `Shareable`, whose forms lack what is rare.
"""

import re
from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import regex

from deciban.counts import CellsOf, Levels, LevelsOf, Tally, TokensOf
from deciban.display.wording import rounded_out, spelled, title
from deciban.forms import Curve, Form, Lookup, TokenSum
from deciban.forms.linear import EMBEDDING, MEANING
from deciban.forms.token_sum import BASELINE
from deciban.kernels.arrays import Floats
from deciban.model import Model
from deciban.model.explanations import Evidence, Explanation
from deciban.model.explanations.explanation import Shading
from deciban.model.explanations.ranking import ColumnCounts, Outcomes
from deciban.tables import Column
from deciban.tables.kinds import KINDS
from deciban.tables.limits import FEWEST_HOLDERS

MASK = "▒▒▒"

_UNSAID = re.compile(r"[^\s!-/:-@\[-`{-~]+")
_LETTER, _DIGIT = re.compile(r"[^\W_]"), re.compile(r"\d")
# Parts that say little alone, and in a row may be a card's number or a name.
_PART = regex.compile(r"[\p{N}\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
# What a message may quote: a cell, the time of a day, or a number that counts nothing.
_QUOTED = re.compile(
    r"""(?<!\w)(?P<mark>['"])(?P<cell>(?:\\.|.)*?)(?P=mark)(?!\w)"""
    r"|(?P<day>\d{4}-\d\d-\d\d)(?:[T ]\d\d:[\d:.]*\d)?"
    r"|(?<![\w.])(?!\d{4}\b(?![.,]\d))(?P<number>(?>\d+(?:,\d{3})*(?:\.\d+)?))"
    r"(?! (?:rows?|cells?|columns?|more|of the)\b)",
    re.DOTALL,
)


def rough(values: Any, digits: int = 3) -> Floats:
    """
    >>> rough([87654.3, 0.012345]).tolist()
    [87700.0, 0.0123]
    """
    rounded = [float(f"{x:.{digits}g}") for x in np.ravel(values)]
    return np.reshape(rounded, np.shape(values))


class Shareable(ColumnCounts):
    """A model without what is rare in it. With `everything`, it is the whole model."""

    def __init__(
        self, model: Model, outcomes: Outcomes | None = None, everything: bool = False
    ) -> None:
        super().__init__(model, outcomes)
        self.fewest = 0 if everything else FEWEST_HOLDERS
        #: Whether some word or level is left out only because the model cannot tell its rows.
        self.is_unsure = False
        self.words, self._holders = cache(self._words), cache(self._counted_holders)
        # One of the pairs may count only in rows with gaps, and so be in no group.
        views = (view.columns for view in model.recipe.views if len(view.columns) > 1)
        pairs = ([c for c in model.schema.used if c.name in names] for names in views)
        self._pairs = {title([column.name for column in pair]): pair for pair in pairs}
        self.groups = {key: list(map(self.form, own)) for key, own in self.groups.items()}

    def _counted_holders(self, measure: Any) -> Floats:
        """For each token or level of a tally, how many rows are known to have held it."""
        tally: Tally = self.model.counts[measure]
        if tally.holders is not None:
            return tally.holders.sums(np.arange(tally.size))
        # Weights, and repeats within a text, raise a count above its rows.
        is_raised = self.model.schema.unit is not None
        is_raised |= getattr(measure, "weighting", "") == "counts"
        self.is_unsure |= is_raised or isinstance(measure, TokensOf)
        blocks = map(tally.take, tally.blocks(np.arange(tally.size)))
        least = [self.outcomes.rows(np.sign(x) if is_raised else x) for x in blocks]
        return np.concatenate([np.zeros(0), *least])

    def _words(self, name: str, order: int = 1) -> dict[str, float]:
        """The rows of a text's common words or runs of words, or of a category's common levels."""
        found: dict[str, float] = {}
        for measure, tally in self.statistics(name).items():
            is_text = isinstance(measure, TokensOf) and measure.tokeniser.mode != "characters"
            vocabulary = getattr(tally, "vocabulary", None)
            is_wanted = is_text or measure == LevelsOf(name)
            if is_wanted and vocabulary is not None and vocabulary.order == order:
                ids = np.flatnonzero((rows := self._holders(measure)) >= max(self.fewest, 1e-9))
                found.update(zip(vocabulary.spell(ids), rows[ids].tolist(), strict=True))
        is_in_grids = LevelsOf(name) not in self.statistics(name) and order == 1
        if is_in_grids and not (self.fewest and self.model.schema.unit):
            found.update(x for x in self._levels_in_grids(name) if x[1] >= self.fewest)
        return found

    def _levels_in_grids(self, name: str) -> Iterator[tuple[str, float]]:
        counts = self.model.counts
        for measure in (x for x in counts.statistics if isinstance(x, CellsOf)):
            for at, axis in enumerate(measure.axes):
                if isinstance(axis, Levels) and axis.column == name:
                    rows = self.outcomes.rows(counts[measure].table)
                    grid = rows.reshape([x.size for x in measure.axes]).swapaxes(0, at)
                    yield from zip(axis.levels, grid.reshape(axis.size, -1).sum(1), strict=False)

    def form(self, form: Form, joins: bool = False) -> Form:
        """The form without what is rare.

        With `joins` it keeps a rare pair of common words, and the runs of characters across one.
        They are shown nowhere, and a text of common words then scores as in the whole model.
        """
        if self.fewest and isinstance(form, TokenSum) and form.counted.vocabulary is not None:
            return self._tokens(form, joins)
        if self.fewest and isinstance(form, Lookup):
            return self._lookup(form)
        return self._curve(form) if self.fewest and isinstance(form, Curve) else form

    def _tokens(self, form: TokenSum, joins: bool) -> TokenSum:
        if form.counted.n_seen:
            is_common = self._holders(form.measure) >= self.fewest
        else:  # Its words came from rows without labels, which were not counted.
            words = form.measure.spell(form.counted, np.arange(form.counted.size))
            is_common = np.array([word in self.words(form.measure.column) for word in words], bool)
        is_pair = form.has_words and form.measure.order == 2
        if joins and (is_pair or form.within) and self.model.schema[form.columns[0]].kind == "text":
            rare, is_common = np.flatnonzero(~is_common), is_common.copy()
            is_common[rare] = [*map(self._is_join(form), form.measure.spell(form.counted, rare))]
        return replace(form, known=lambda ids: form.known(ids) & is_common[ids])

    def _is_join(self, form: TokenSum) -> Callable[[str], bool]:
        """The test of whether common words alone spell a token."""
        words, sizes = self.words(form.measure.column), range(1, form.measure.order + 1)
        # By whether a piece is known to start a word, and to end one.
        allowed: dict[tuple[bool, bool], Container[str]] = {
            (True, True): words,
            (True, False): {word[:n] for word in words for n in sizes},
            (False, True): {word[-n:] for word in words for n in sizes},
            (False, False): set(),
        }

        def is_join(token: str) -> bool:
            token = token if form.within else f" {token} "
            pieces = form.within.words(token) if form.within else token.split()
            last = len(pieces) - 1
            for at, piece in enumerate(pieces):
                if piece not in allowed[at > 0 or token[0] == " ", at < last or token[-1] == " "]:
                    return False
            return sum(bool(_PART.search(piece)) for piece in pieces) < 2

        return is_join

    def _lookup(self, form: Lookup) -> Lookup:
        """A rare level is then one that the table does not know."""
        axes, kept = list(form.axes), [list(range(axis.size)) for axis in form.axes]
        for at, axis in enumerate(form.axes):
            if isinstance(axis, Levels):
                common = self.words(axis.column)
                slots = [slot for slot, level in enumerate(axis.levels) if level in common]
                axes[at] = Levels(axis.column, tuple(axis.levels[slot] for slot in slots))
                kept[at] = slots + kept[at][-2:]
        sizes = [axis.size for axis in form.axes]
        cells = np.arange(len(form.table)).reshape(sizes)[np.ix_(*kept)].ravel()
        items = next(form.items(self.model.schema, self.model.counts), None)
        rows = None if items is None else items.counts[cells]
        return replace(form, axes=tuple(axes), table=form.table[cells], rows=rows)

    def _curve(self, form: Curve) -> Curve:
        """The ends of a range are some row's values, and so is the mean of a class of one row."""
        statistics = self.statistics(form.column).values()
        rows = [x.rows for x in statistics if hasattr(x, "powers")]
        # A trend, which has a `clip`, is fitted to all the classes together.
        is_small = (np.min([self.outcomes.weights, *rows], axis=0) < self.fewest) & (not form.clip)
        pieces = [
            replace(x, shape=np.where(is_small, rough(x.shape), x.shape)) for x in form.pieces
        ]

        def widened(ends: Any) -> Any:
            return rounded_out(ends[0], ends[1], 3) if np.isfinite(ends).all() else ends

        bounds = None if form.bounds is None else np.array([*map(widened, form.bounds.T)]).T
        clip = form.clip and widened(form.clip)
        low, high = widened((form.support.low, form.support.high))
        support = replace(form.support, low=low, high=high)
        return replace(form, pieces=tuple(pieces), bounds=bounds, clip=clip, support=support)

    def number(self, value: Any, digits: int = 3) -> Any:
        """Some rows' own amounts, too rough to tell whose they are."""
        return rough(value, digits) if self.fewest else value

    def explanation(self, found: Explanation) -> Explanation:
        """A row's explanation, with its rare words and levels masked and its numbers rounded."""
        if not self.fewest:
            return found
        texts = {name: self._text(name, pieces) for name, pieces in found.texts.items()}
        return replace(found, evidence=tuple(map(self._evidence, found.evidence)), texts=texts)

    def _evidence(self, item: Evidence) -> Evidence:
        schema = self.model.schema
        if isinstance(item.value, tuple):
            return replace(item, value=tuple(map(self._cell, self._pairs[item.column], item.value)))
        is_cell = item.column in schema and item.value not in (BASELINE, EMBEDDING, MEANING)
        return replace(item, value=self._cell(schema[item.column], item.value)) if is_cell else item

    def _cell(self, column: Column, value: Any) -> Any:
        if value is None or isinstance(value, bool) or column.stored == "matrix":
            return value
        if column.stored != "numbers":
            is_number = column.stored == "text" and _DIGIT.search(value)
            return value if value in self.words(column.name) and not is_number else MASK
        if column.traits.amount:
            return f"about {rough(value, 2):,.10g}"
        text = str(value)
        return f"in {text[:7]}" if "month" in column.traits.parts else f"{text[:2]}:{MASK}"

    def _text(self, name: str, pieces: Shading) -> Shading:
        """Common parts may spell what is rare: a card number, an address, a name in Chinese.

        So digits are masked, and words with no space between them need to be a common pair.
        """
        words, pairs = self.words(name), self.words(name, 2)
        folded = [piece.lower() for piece, _ in pieces]
        is_shown = [word in words and not _DIGIT.search(word) for word in folded]
        joined: dict[int, bool] = {}
        last = None
        for at, word in enumerate(folded):
            if word in ("'", "’") or any(map(str.isspace, word)):
                last = None
            elif _LETTER.search(word):
                if last is not None:
                    joined[at] = f"{folded[last]} {word}" in pairs
                    joined[last] = joined.get(last, False) or joined[at]
                last = at
        return [
            (piece if is_shown[at] and joined.get(at, True) else _UNSAID.sub(MASK, piece), x)
            for at, (piece, x) in enumerate(pieces)
        ]

    @cached_property
    def _quotable(self) -> set[str]:
        schema = self.model.schema
        names = {*schema.order, *schema.input_names, *KINDS, *map(spelled, self.outcomes.labels)}
        for column in schema.used:
            own = self.words(column.name)
            names |= {x for x in own if column.stored == "levels" or not _DIGIT.search(x)}
        return names | {str(schema.target)}

    def sentence(self, text: str) -> str:
        """A note or a finding, with the rare cells that it quotes masked and its values rounded."""

        def hidden(found: re.Match[str]) -> str:
            if number := found["number"]:
                value = float(number.replace(",", ""))
                return number if rough(value) == value else f"{rough(value):,.15g}"
            return found["day"] or (found[0] if found["cell"] in self._quotable else MASK)

        return _QUOTED.sub(hidden, text) if self.fewest else text
