"""Everything that tuning fitted to predict, as one value. Classes run along a first axis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from deciban.counts.base import regroup
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.views.base import Table

#: The edges of the bins in which held-out log odds are counted.
EDGES = np.linspace(-16, 16, 129)
#: Where no curvature was measured, a row is taken to have added this to that of each weight.
_ASSUMED_CURVATURE = 0.1
#: A new class is held to the mean of the others with this share of their curvature.
_NEW_CLASS = 0.1
#: Saved in so many parts, a precision is right to about a tenth in every direction.
_PARTS = 32


@dataclass(frozen=True)
class HeldOut:
    """How well tuning predicted rows that it held out, and how well the prior alone does."""

    rows: int
    accuracy: float
    log_loss: float
    prior_accuracy: float
    prior_log_loss: float


@dataclass(frozen=True, eq=False)
class Precision:
    """The curvature of the loss over the `rows` so far, which holds the weights against new ones.

    It is for the bias and then the `views` that keep learning. `common` is for moving a weight in
    all classes at once, and `blocks` has one matrix for moving it in each class alone. Two classes
    need no blocks, and nor do so many that they share their weights.
    """

    views: Ints
    common: Floats
    blocks: Floats
    #: For each of those views, the penalty on how its weights differ among the classes.
    tying: Floats
    rows: float
    has_biases: bool
    is_common: bool = False

    @classmethod
    def assumed(cls, views: Ints, tying: float, rows: float, has_biases: bool) -> "Precision":
        """That of weights which were not fitted, or whose fit left no record."""
        common = _ASSUMED_CURVATURE * rows * np.eye(len(views) + 1)
        return cls(views, common, common[None][:0], np.full(len(views), tying), rows, has_biases)

    @cached_property
    def roots(self) -> tuple[Floats, Ints]:
        """The Cholesky factors of `common` and the blocks, as they are saved.

        Each line is its diagonal, and its other entries in whole parts of that. Such rounding keeps
        even the flat directions, where rounding the matrices would not.
        """
        matrices = np.concatenate([self.common[None], self.blocks])
        diagonal = np.einsum("cvv->cv", matrices)
        diagonal += 1e-9 * (diagonal.max() + 1e-20)
        # Sums in single precision can leave a matrix short of positive definite.
        scaled = matrices / np.sqrt(diagonal[:, None] * diagonal[:, :, None])
        diagonal *= 1 + 1e-5 - np.linalg.eigvalsh(scaled)[:, :1].clip(max=0)
        lower = np.linalg.cholesky(matrices)
        sizes = np.einsum("cvv->cv", lower).astype(np.float32).astype(np.float64)
        parts = np.rint(_PARTS * lower / sizes[:, :, None]).astype(np.int64)
        return sizes, parts[:, *np.tril_indices(len(self.common), -1)]

    @classmethod
    def of_roots(cls, views: Ints, sizes: Floats, parts: Ints, *rest: Any) -> "Precision":
        lower = np.tile(np.eye(len(views) + 1), (len(sizes), 1, 1))
        lower[:, *np.tril_indices(len(views) + 1, -1)] = parts / _PARTS
        lower *= sizes[:, :, None]
        matrices = lower @ lower.transpose(0, 2, 1)
        vars(found := cls(views, matrices[0], matrices[1:], *rest))["roots"] = sizes, parts
        return found

    def by_class(self, n_classes: int) -> Floats:
        """The blocks, or what stands in for them."""
        if len(self.blocks):
            return self.blocks
        return np.broadcast_to(self.common / max(n_classes - 1, 1), (n_classes, *self.common.shape))

    def times(self, factor: Any) -> "Precision":
        return replace(self, common=self.common * factor, blocks=self.blocks * factor)

    def plus(self, other: "Precision") -> "Precision":
        """The curvature of the rows of both, for the views of the other and then any of these."""
        ours, theirs = self, other
        if not np.array_equal(self.views, other.views):
            views = np.append(other.views, self.views[~np.isin(self.views, other.views)])
            ours, theirs = self.over(views), other.over(views)
        n_classes = len(theirs.blocks)
        # Two classes that were once more have their curvature in their blocks.
        common = ours.blocks.mean(axis=0) if len(ours.blocks) and not n_classes else ours.common
        return replace(
            theirs,
            common=common + theirs.common,
            blocks=ours.by_class(n_classes) + theirs.blocks if n_classes else theirs.blocks,
            tying=np.maximum(ours.tying, theirs.tying),
            rows=self.rows + other.rows,
        )

    def over(self, views: Ints, tying: float = 0.0) -> "Precision":
        """The same for other views. Nothing holds one that is new, but this `tying`."""
        place = {view: at for at, view in enumerate(self.views.tolist(), 1)}
        sources = np.array([0, *(place.get(view, -1) for view in views.tolist())])
        common, blocks = (
            regroup(regroup(x, sources).swapaxes(-1, -2), sources)
            for x in (self.common, self.blocks)
        )
        penalties = np.append(np.append(0.0, self.tying), tying)[sources[1:]]
        return replace(self, views=views, common=common, blocks=blocks, tying=penalties)


@dataclass(frozen=True)
class Ramps:
    """The `Gaps` of a model, but for their forms, and the `rows` that they were fitted on."""

    columns: tuple[str, ...]
    starts: tuple[float, ...]
    costs: tuple[tuple[float, ...], ...]
    #: For each text or vector, what multiplies its score in the second and third set of weights.
    factors: dict[str, tuple[float, float]]
    rows: float


@dataclass(frozen=True, eq=False)
class Weights:
    """score[c] = log prior[c] + offsets[c] + Σ views[0, c, v] · evidence[v, c].

    `views` has two more sets, for rows with gaps. `tables` go by the position of their view.
    """

    classes: tuple[str, ...]
    #: The classes that tuning knew, and that are not the class of all rows.
    central: Flags
    offsets: Floats
    views: Floats
    precision: Precision
    tables: Mapping[int, Table] = field(default_factory=dict)
    ramps: Ramps | None = None
    #: The weight of a typical row, and what the prior adds to each class that has any.
    unit: float = 1.0
    extra_rows: float = 0.0

    #: Held-out rows, (classes, 2, bins): of other classes and of this one, by their log odds for
    #: it. For an amount, a row's log odds are those of its rank in its own distribution.
    scores: Floats = field(default_factory=lambda: np.zeros((0, 2, len(EDGES) + 1)))
    #: From those: the probability from which a row gets each tag, or the factor on the normal
    #: scores of an amount's quantiles.
    thresholds: Floats = field(default_factory=lambda: np.zeros(0))
    widening: float = 1.0
    #: Quantiles of the strangeness of held-out rows, which familiarity ranks a row among.
    strangeness: tuple[float, ...] = ()
    held_out: HeldOut | None = None

    #: A fingerprint of each of the latest imports, by which one is known if it comes again.
    imports: tuple[int, ...] = ()
    #: How far each class's share of the latest rows is from its share of all.
    skew: Floats = field(default_factory=lambda: np.zeros(0))
    #: The rows that came or went since tuning, and those that came since the counts last faded.
    n_changes: int = 0
    n_unfaded: int = 0

    def __post_init__(self) -> None:
        for name, usual in {"scores": 0.0, "thresholds": 0.5, "skew": 0.0}.items():
            if not len(own := getattr(self, name)):
                vars(self)[name] = np.full((len(self.classes), *own.shape[1:]), usual)

    def for_classes(self, keys: Sequence[str]) -> "Weights":
        """The weights of these classes. A new one gets the mean of the others, and no table."""
        if tuple(keys) == self.classes:
            return self
        place = {key: at for at, key in enumerate(self.classes)}
        sources = np.array([place.get(key, -1) for key in keys], np.intp)
        return self.regrouped(keys, 1.0 * (sources[:, None] == np.arange(len(self.classes))))

    def regrouped(self, keys: Sequence[str], shares: Floats) -> "Weights":
        """The weights of other classes, each made of these shares of the old: (new, old)."""
        parts, is_new = 1.0 * (shares > 0), shares.sum(axis=1) == 0
        usual = self.central if self.central.any() else ~self.central
        means = np.where(is_new[:, None], usual / usual.sum(), shares)
        precision = self.precision
        if not precision.is_common:
            held = np.where(is_new[:, None], _NEW_CLASS * means, parts)
            blocks = np.tensordot(held, precision.by_class(len(self.classes)), 1)
            precision = replace(precision, blocks=blocks)
        return replace(
            self,
            classes=tuple(keys),
            central=parts @ self.central > 0,
            offsets=means @ self.offsets,
            views=means @ self.views,
            precision=precision,
            tables={at: table.regrouped(shares) for at, table in self.tables.items()},
            scores=np.tensordot(parts, self.scores, 1),
            thresholds=np.where(is_new, 0.5, shares @ self.thresholds),
            skew=parts @ self.skew,
        )

    def for_views(self, sources: Sequence[int]) -> "Weights":
        """The weights whose view j is view `sources[j]` of these, or has none where that is -1."""
        place = {source: at for at, source in enumerate(sources)}
        kept = np.array([v for v in self.precision.views.tolist() if v in place], np.intp)
        precision = self.precision.over(kept)
        return replace(
            self,
            views=regroup(self.views, np.array(sources, np.intp)),
            precision=replace(precision, views=np.array([place[v] for v in kept], np.intp)),
            tables={place[at]: table for at, table in self.tables.items() if at in place},
        )

    def set_cuts(self, coverage: float) -> Floats:
        """For each class, the probability that this share of its rows reach, or else 0."""
        rows = self.scores[:, 1].cumsum(axis=1)
        # The new row is one more, and may be the lowest.
        allowed = (1 - coverage) * (rows[:, -1:] + 1) - 1
        bins = (rows <= allowed + 1e-9).sum(axis=1).clip(max=len(EDGES))
        return np.asarray(np.append(0.0, 1 / (1 + np.exp(-EDGES)))[bins])
