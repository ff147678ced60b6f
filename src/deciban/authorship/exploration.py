"""How texts compare, with no labels: distances, trees and principal components."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from deciban.authorship.attributor import Attributor, method_of
from deciban.authorship.corpus import Corpus, FilePath, Reader, as_list, whole_works
from deciban.authorship.features import Method, known_name, shown
from deciban.errors import DecibanError, listing, suggestion
from deciban.estimators.learning import warn_of_losses
from deciban.kernels.arrays import Floats
from deciban.tables import Notes
from deciban.tables.output import Table

DISTANCES = {"cosine": "Cosine Delta", "burrows": "Burrows's Delta", "eder": "Eder's Delta"}
LINKAGES = ("ward", "average", "complete", "single")
_BANDS = 10
_COMPONENTS = 10
_MOST_TEXTS = 1000
_SHORT_TEXT = 1000


@dataclass(frozen=True)
class Clade:
    """A group of texts, by their positions. One without `children` is a single text.

    In a consensus, `support` is the share of the dendrograms that have the group.
    """

    texts: frozenset[int]
    children: tuple["Clade", ...] = ()
    height: float = 0.0
    support: float | None = None

    def walk(self) -> Iterator["Clade"]:
        """This clade and all within it, each before its children."""
        waiting = [self]
        while waiting:
            yield (clade := waiting.pop())
            waiting += reversed(clade.children)

    def leaves(self) -> list[int]:
        """The texts, from top to bottom of the drawn tree."""
        return [min(clade.texts) for clade in self.walk() if not clade.children]

    def newick(self, names: Sequence[str]) -> str:
        """In the format that programs for trees read."""
        written: dict[frozenset[int], str] = {}
        for clade in reversed(list(self.walk())):
            parts = [
                f"{written.pop(child.texts)}:{clade.height - child.height:.6g}"
                for child in clade.children
            ]
            support = "" if clade.support is None else f"{clade.support:.3g}"
            name = names[min(clade.texts)].replace("'", "''")
            written[clade.texts] = f"({','.join(parts)}){support}" if parts else f"'{name}'"
        return written[self.texts] + ";"


def dendrogram(distances: Floats, linkage: str) -> Clade:
    clades = [Clade(frozenset([i])) for i in range(len(distances))]
    for left, right, height, _ in hierarchy.linkage(squareform(distances), linkage):
        pair = clades[int(left)], clades[int(right)]
        clades.append(Clade(pair[0].texts | pair[1].texts, pair, float(height)))
    return clades[-1]


def consensus(trees: Sequence[Clade], strength: float) -> Clade:
    """The groups that are in more than half of the trees, and in at least this share of them."""
    votes = Counter(clade.texts for tree in trees for clade in tree.walk() if clade.children)
    largest = {i: Clade(frozenset([i])) for i in trees[0].texts}
    # Two groups that each have a majority share a tree, so they are nested or apart.
    for texts in sorted(votes, key=len):
        if (support := votes[texts] / len(trees)) > 0.5 and support >= strength:
            children = tuple({id(largest[i]): largest[i] for i in sorted(texts)}.values())
            height = 1 + max(child.height for child in children)
            largest |= dict.fromkeys(texts, Clade(texts, children, height, support))
    return largest[0]


@dataclass(frozen=True)
class Exploration:
    """Rows are the texts, in the order of `names`. An author is None where it is not known.

    `frequencies` (texts, features) are per 100 words. `components` (texts, components) and
    `loadings` (features, components) each account for the share `explained` of the variance.
    `bands` holds the number of features behind each dendrogram of the `consensus`.
    """

    names: list[str]
    authors: list[Any]
    words: list[int]
    features: list[str]
    frequencies: Floats
    distances: Floats
    dendrogram: Clade
    consensus: Clade
    bands: list[int]
    components: Floats
    loadings: Floats
    explained: Floats
    method: Method
    distance: str
    linkage: str
    notes: list[str]

    def nearest(self, name: str, n: int = 3) -> dict[str, float]:
        """The other texts that lie nearest to this one, with their distances."""
        if name not in self.names:
            raise DecibanError(f"There is no text {name!r}. {suggestion(name, self.names)}")
        row = self.distances[own := self.names.index(name)]
        others = [i for i in np.argsort(row, kind="stable") if i != own]
        return {self.names[i]: float(row[i]) for i in others[:n]}

    @property
    def headline(self) -> str:
        return f"{DISTANCES[self.distance]}, on {len(self.features):,} features."

    def tables(self) -> list[Table]:
        rows = [
            [name, *(f"{other} {gap:.3f}" for other, gap in self.nearest(name, 2).items())]
            for name in self.names
        ]
        return [Table("", ["Text", "Nearest", "Next"], rows, right=())]

    def to_dict(self) -> dict[str, Any]:
        """As plain lists, for JSON. Trees are in Newick's format."""
        values = {
            name: value.tolist() if isinstance(value, np.ndarray) else value
            for name, value in vars(self).items()
            if name != "method"
        }
        return values | {key: values[key].newick(self.names) for key in ("dendrogram", "consensus")}


def explore(
    texts: Mapping[str, str] | Iterable[str] | Corpus | FilePath,
    *,
    features: str | Iterable[str] = "mfw",
    distance: str = "cosine",
    linkage: str = "ward",
    strength: float = 0.5,
    **options: Any,
) -> Exploration:
    """Compare whole texts: a mapping from name to text, a list, a `Corpus`, a folder or a table.

    `strength` is the share of dendrograms that a group of the consensus needs. `options` choose
    features as they do for an `Attributor`: `most_frequent`, `culling`, `ngram` and so on.
    """
    distance = known_name(distance, DISTANCES, "distance")
    linkage = known_name(linkage, LINKAGES, "linkage")
    if not isinstance(strength, Real) or not 0.5 <= strength <= 1:
        raise DecibanError(f"The consensus strength is {strength!r}. Give a share from 0.5 to 1.")
    method, notes = method_of(Attributor(features=features, **options)), Notes()
    names, authors, contents = _named_texts(texts, notes)
    if not 3 <= len(names) <= _MOST_TEXTS:
        raise DecibanError(
            f"Exploring compares from 3 to {_MOST_TEXTS:,} texts, and there are {len(names):,}. "
            + ("Add some." if len(names) < 3 else "Choose some, or join the parts of each work.")
        )
    spellings, ranks, frequencies, words = _frequencies(contents, names, method, notes)
    z = (frequencies - frequencies.mean(axis=0)) / frequencies.std(axis=0, ddof=1)
    bands = [ranks < band / _BANDS for band in range(1, _BANDS + 1)]
    tables = [_distances(z[:, band], ranks[band], distance) for band in bands]
    trees = [dendrogram(table, linkage) for table in tables]
    warn_of_losses(notes)
    return Exploration(
        *(names, authors, words, spellings, frequencies, tables[-1], trees[-1]),
        consensus(trees, strength),
        [int(band.sum()) for band in bands],
        *_principal_components(z),
        *(method, distance, linkage, notes.messages()),
    )


def _named_texts(
    source: Mapping[str, str] | Iterable[str] | Corpus | FilePath, notes: Notes
) -> tuple[list[str], list[Any], list[str]]:
    """The name, the author or None, and the text of each work that has words."""
    if isinstance(source, str | os.PathLike):
        source = Reader().everything([source])
    elif isinstance(source, Mapping):
        source = Corpus(list(source.values()), [None] * len(source), list(source))
    elif not isinstance(source, Corpus):
        listed = as_list(source, "texts")
        source = Corpus(listed, [None] * len(listed))
    works = whole_works(source, notes)
    names = [name for _, name in works]
    if len(set(names)) < len(names):
        names = [name if author is None else f"{author}/{name}" for author, name in works]
    return names, [author for author, _ in works], list(works.values())


def _frequencies(
    texts: list[str], names: list[str], method: Method, notes: Notes
) -> tuple[list[str], Floats, Floats, list[int]]:
    """The features that vary, their ranks from 0 to 1 in their sets, their rates, and the words."""
    passages = method.cut(texts, whole=True)
    counting, each = method.counting(texts, names, passages, notes), np.arange(len(texts))
    spellings, ranks, blocks = [], [], []
    for name, counted in counting.count(method.sets).items():
        if name in ("cw", "cng"):
            raise DecibanError(f"The set {name!r} is chosen by author. Use mfw or mfc instead.")
        columns = method.chosen(name, counted, each >= 0, each, each)
        rates = 100 * counted.counts[:, columns].toarray().astype(float) / passages.sizes[:, None]
        varies = np.ptp(rates, axis=0) > 1e-12
        mark = f" ({name})" * (len(method.sets) > 1)
        spellings += [shown(one, name) + mark for one in counted.names[columns[varies]]]
        ranks.append(np.linspace(0, 1, np.count_nonzero(varies), endpoint=False))
        blocks.append(rates[:, varies])
    if len(spellings) < 2:
        raise DecibanError(
            "The texts differ in fewer than two of the features. Cull less, or give other texts."
        )
    if short := [name for name, n in zip(names, passages.sizes, strict=True) if n < _SHORT_TEXT]:
        notes.add(
            f"Under {_SHORT_TEXT:,} words, distances owe much to chance: {listing(short, 3)}."
        )
    return spellings, np.concatenate(ranks), np.hstack(blocks), passages.sizes.tolist()


def _distances(z: Floats, ranks: Floats, distance: str) -> Floats:
    if distance == "cosine":
        # A text that is average in every feature has no direction.
        return np.asarray(squareform(np.nan_to_num(pdist(z, "cosine"), nan=1.0)))
    n = z.shape[1]
    weights = np.full(n, 1 / n)
    if distance == "eder":
        weights = (n - np.argsort(np.argsort(ranks, kind="stable"))) / n**2
    return np.asarray(squareform(pdist(z * weights, "cityblock")))


def _principal_components(z: Floats) -> tuple[Floats, Floats, Floats]:
    _, lengths, axes = np.linalg.svd(z, full_matrices=False)
    n = min(_COMPONENTS, len(z) - 1)
    loadings = axes[:n].T
    # A component's sign is arbitrary, and should not depend on the machine.
    loadings *= np.sign(np.take_along_axis(loadings, np.abs(loadings).argmax(axis=0)[None], 0))
    return z @ loadings, loadings, lengths[:n] ** 2 / (lengths**2).sum()
