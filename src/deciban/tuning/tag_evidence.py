"""The views of a model of tags, each with its evidence for rows that it has not seen."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deciban.counts import Counts
from deciban.counts.axes import cells
from deciban.counts.token_table import TokenTable
from deciban.kernels.arrays import Floats, Ints, owners
from deciban.kernels.bags import Bags
from deciban.kernels.svm import Singles, fit_svms
from deciban.model import View
from deciban.tables import Column, Schema
from deciban.tuning.token_weights import Features
from deciban.views.base import LeftOut, Tunable
from deciban.views.tags import TagCells, TagMeaning, TagOdds, TagTokens
from deciban.views.token_weights import TokenWeights

_COST_OF_TOKENS, _COST_OF_MEANING = 0.08, 0.02
#: A fit visits a tag's own rows, and no more other rows than these, twice each.
_MOST_OTHERS = 30_000
#: For all the tags together: the visits to other rows in a fold, and the weights of tokens.
_ALL_OTHERS, _MOST_WEIGHTS = 1_500_000, 24_000_000


@dataclass(frozen=True, eq=False)
class Lesson:
    """What every view is tuned on. `tagged` is sparse, (rows, tags), and `shares` is per tag."""

    schema: Schema
    counts: Counts
    rows: LeftOut
    folds: list[Ints]
    tags: list[str]
    tagged: Any
    shares: Floats
    seed: int


class Line(ABC):
    """Views that share one weight for each tag."""

    views: list[View]

    @abstractmethod
    def held_out(self, tags: Ints) -> Singles:
        """The evidence for some tags, from the folds that each row is not in: (tags, rows)."""

    def finished(self) -> list[View]:
        """The views, once `held_out` has seen every tag."""
        return self.views


class Counted(Line):
    """A fold's evidence is worked out from the counts of all the rows, less its own."""

    def __init__(self, view: View, x: Any, amounts: Floats, lesson: Lesson) -> None:
        """`x` marks each row's items, and `amounts` is what the row adds to their counts."""
        assert isinstance(view.family, TagOdds)
        self.views, self._family, self._lesson = [view], view.family, lesson
        self._amounts = amounts.astype(np.float32)
        # An item of one row is unknown wherever that row is held out.
        x = x[:, np.flatnonzero(np.bincount(x.indices, minlength=x.shape[1]) > 1)]
        self._parts = [(held, x[held].astype(np.float32)) for held in lesson.folds]

    def held_out(self, tags: Ints) -> Singles:
        lesson, amounts = self._lesson, self._amounts
        tagged = lesson.tagged[:, tags].multiply(amounts[:, None]).tocsr()
        own = [(tagged[held].T @ x).T.toarray() for held, x in self._parts]
        every = [x.T @ amounts[held] for held, x in self._parts]
        found, shares = np.zeros((len(tags), len(amounts)), np.float32), lesson.shares[tags]
        shares = shares.clip(1e-6, 1 - 1e-6).astype(np.float32)
        for fold, (held, x) in enumerate(self._parts):
            others, rest = (
                sum(parts[:fold] + parts[fold + 1 :], 0 * parts[0]) for parts in (own, every)
            )
            n_known = np.maximum(x @ (rest > 0), 1)
            found[:, held] = (x @ self._family.evidence(others, rest, shares)).T / np.sqrt(n_known)
        return found


class Shared(Line):
    """A trend, which is the same for every tag."""

    def __init__(self, view: View, lesson: Lesson) -> None:
        assert isinstance(view.family, Tunable)
        column, self.views = lesson.schema[view.columns[0]], [view]
        self._scores = view.family.left_out(column, lesson.counts, lesson.rows)[0]

    def held_out(self, tags: Ints) -> Singles:
        return np.broadcast_to(self._scores, (len(tags), len(self._scores)))


class Fitted(Line):
    """A support vector machine for each tag and fold. The model gets their mean."""

    def __init__(self, views: list[View], x: Any, cost: float, lesson: Lesson) -> None:
        self.views, self._lesson = views, lesson
        self._x = Bags(x.indptr, x.indices, x.shape[1], x.data)
        self._costs = cost * lesson.rows.weights
        self._parts = [(held, x[held]) for held in lesson.folds]
        self._slopes = np.zeros((x.shape[1], len(lesson.tags)), np.float32)

    def held_out(self, tags: Ints) -> Singles:
        lesson = self._lesson
        slopes = np.zeros((len(lesson.folds), self._x.width, len(tags)), np.float32)
        for at, tag in enumerate(tags.tolist()):
            labels = lesson.tagged[:, [tag]].toarray().ravel().astype(np.int32)
            schedules = self._schedules(labels, np.random.default_rng([lesson.seed, tag]))
            # A rare tag's rows count for more, or the machine would hardly learn them.
            costs = self._costs * np.where(labels, lesson.shares[tag] ** -0.5, 1.0)
            for fold, weights in enumerate(fit_svms(self._x, labels, 2, costs, schedules)):
                slopes[fold, :, at] = weights[:, 1] - weights[:, 0]
        self._slopes[:, tags] = slopes.mean(axis=0)
        found = np.zeros((len(tags), len(self._costs)), np.float32)
        slopes[:, -1] = 0.0  # The tag's bias stands in for the constant.
        for (held, x), own in zip(self._parts, slopes, strict=True):
            found[:, held] = (x @ own).T
        return found

    def _schedules(self, labels: Ints, random: np.random.Generator) -> Iterator[Ints]:
        for held in self._lesson.folds:
            taught = np.delete(np.arange(len(labels)), held)
            own, others = taught[labels[taught] > 0], taught[labels[taught] == 0]
            most = min(_MOST_OTHERS, _ALL_OTHERS // len(self._lesson.tags))
            others = random.permutation(others)[: max(most, len(own))]
            epoch = np.concatenate([own, others])
            yield np.concatenate([random.permutation(epoch) for _ in range(2)])


def _with_constant(parts: Sequence[Any]) -> Any:
    """A machine needs a constant to say that most rows lack the tag."""
    from scipy import sparse

    ones = sparse.csr_array(np.ones((parts[0].shape[0], 1), np.float32))
    return sparse.hstack([*map(sparse.csr_array, parts), ones], "csr", np.float32)


class FittedTokens(Fitted):
    def __init__(self, views: list[View], column: Column, lesson: Lesson) -> None:
        matrices, self._sorts = [], []
        most = _MOST_WEIGHTS // (len(lesson.tags) * len(views))
        for view in views:
            assert isinstance(view.family, TokenWeights)
            sort = Features.of(view.family.bags(column, lesson.counts, lesson.rows)[0])
            frequencies = np.bincount(sort.bags.ids, minlength=len(sort.ids))
            kept = np.sort(np.argsort(-frequencies, kind="stable")[:most])
            kept = kept[frequencies[kept] > 1]
            values = sort.idf[sort.bags.ids] / np.sqrt(sort.known.clip(1))[owners(sort.bags.starts)]
            matrices.append(replace(sort.bags, values=values).matrix().astype("f4")[:, kept])
            self._sorts.append((sort.ids[kept], sort.idf[kept]))
        super().__init__(views, _with_constant(matrices), _COST_OF_TOKENS / len(views), lesson)

    def finished(self) -> list[View]:
        found, lesson = [], self._lesson
        parts = np.split(self._slopes, np.cumsum([len(ids) for ids, _ in self._sorts]))
        for view, (ids, idf), part in zip(self.views, self._sorts, parts, strict=False):
            vocabulary = lesson.counts[view.measures(lesson.schema)[0]].vocabulary
            table = TokenTable.of(vocabulary, ids, part * idf[:, None].astype(np.float32))
            family = replace(view.family, classes=tuple(lesson.tags), table=table)  # type: ignore[call-arg]
            found.append(replace(view, family=family))
        return found


class FittedVectors(Fitted):
    def __init__(self, view: View, column: Column, lesson: Lesson) -> None:
        assert isinstance(view.family, TagMeaning)
        vectors = view.family.measures(column)[0].vectors(lesson.rows.batch).astype(np.float32)
        present = vectors.any(axis=1)
        self._centre = vectors[present].mean(axis=0) if present.any() else vectors[0]
        vectors[present] -= self._centre
        self._length = float(np.sqrt((vectors**2).sum() / max(present.sum(), 1))) or 1.0
        super().__init__([view], _with_constant([vectors / self._length]), _COST_OF_MEANING, lesson)

    def finished(self) -> list[View]:
        (view,), slopes = self.views, self._slopes[:-1] / self._length
        table = np.vstack([slopes, -self._centre @ slopes]).astype("<f4")
        classes = tuple(self._lesson.tags)
        family = replace(view.family, classes=classes, correction=table.tobytes())  # type: ignore[call-arg]
        return [replace(view, family=family)]


def lines(views: Sequence[View], lesson: Lesson) -> Iterator[Line]:
    from scipy import sparse

    rows, counts = lesson.rows, lesson.counts
    fitted: dict[Column, list[View]] = {}
    for view in views:
        family, column = view.family, lesson.schema[view.columns[0]]
        if isinstance(family, TagTokens):
            bags, amounts, _ = family.tokens.bags(column, counts, rows)
            marks = np.ones(len(bags.ids), np.float32), bags.ids, bags.starts
            yield Counted(
                view, sparse.csr_array(marks, (len(amounts), bags.width)), amounts, lesson
            )
        elif isinstance(family, TagCells):
            found = cells(family.grid(column, counts), rows.batch)
            x = sparse.csr_array((np.ones(len(found)), (np.arange(len(found)), found)))
            yield Counted(view, x, rows.amounts, lesson)
        elif isinstance(family, TokenWeights):
            fitted.setdefault(column, []).append(view)
        elif isinstance(family, TagMeaning):
            yield FittedVectors(view, column, lesson)
        else:
            yield Shared(view, lesson)
    for column, own in fitted.items():
        yield FittedTokens(own, column, lesson)
