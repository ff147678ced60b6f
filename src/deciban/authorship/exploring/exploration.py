"""The table of frequencies, and what is computed from its z-scores."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from deciban.authorship import features as feature_sets
from deciban.authorship import wording
from deciban.authorship.attributor import Attributor, warn
from deciban.authorship.corpus import Corpus
from deciban.authorship.exploring.clades import Clade, consensus, dendrogram
from deciban.authorship.exploring.texts import named_texts
from deciban.authorship.features import FEATURE_SETS, Usage
from deciban.authorship.files import FilePath
from deciban.authorship.recipe import Recipe, counting_for
from deciban.errors import DecibanError, listing, suggestion
from deciban.kernels.arrays import Floats
from deciban.tables import Notes

DISTANCES = {"cosine": "Cosine Delta", "burrows": "Burrows's Delta", "eder": "Eder's Delta"}
LINKAGES = ("ward", "average", "complete", "single")
_BANDS = 10
_COMPONENTS = 10
_MOST_TEXTS = 1000
_SHORT_TEXT = 1000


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
    recipe: Recipe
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

    def to_dict(self) -> dict[str, Any]:
        """As plain lists, for JSON. Trees are in Newick's format."""
        values = {
            name: value.tolist() if isinstance(value, np.ndarray) else value
            for name, value in vars(self).items()
            if name != "recipe"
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
    for what, value, choices in ("distance", distance, DISTANCES), ("linkage", linkage, LINKAGES):
        if value not in list(choices):
            raise DecibanError(f"{value!r} is no {what}. {suggestion(value, choices)}")
    if not isinstance(strength, Real) or not 0.5 <= strength <= 1:
        raise DecibanError(f"The consensus strength is {strength!r}. Give a share from 0.5 to 1.")
    recipe, notes = Attributor(features=features, **options).recipe(), Notes()
    names, authors, contents = named_texts(texts, notes)
    if not 3 <= len(names) <= _MOST_TEXTS:
        raise DecibanError(
            f"Exploring compares from 3 to {_MOST_TEXTS:,} texts, and there are {len(names):,}. "
            + ("Add some." if len(names) < 3 else "Choose some, or join the parts of each work.")
        )
    spellings, ranks, frequencies, words = _frequencies(contents, names, recipe, notes)
    z = (frequencies - frequencies.mean(axis=0)) / frequencies.std(axis=0, ddof=1)
    bands = [ranks < band / _BANDS for band in range(1, _BANDS + 1)]
    tables = [_distances(z[:, band], ranks[band], distance) for band in bands]
    trees = [dendrogram(table, linkage) for table in tables]
    warn(notes.losses())
    return Exploration(
        *(names, authors, words, spellings, frequencies, tables[-1], trees[-1]),
        consensus(trees, strength),
        [int(band.sum()) for band in bands],
        *_principal_components(z),
        *(recipe, distance, linkage, notes.messages()),
    )


def _frequencies(
    texts: list[str], names: list[str], recipe: Recipe, notes: Notes
) -> tuple[list[str], Floats, Floats, list[int]]:
    """The features that vary, their ranks from 0 to 1 in their sets, their rates, and the words."""
    passages = recipe.cut(texts, whole=True)
    counting = counting_for(texts, names, passages, recipe, notes)
    each = np.arange(len(texts))
    spellings, ranks, blocks = [], [], []
    for name, counted in feature_sets.count(passages, recipe.sets, counting).items():
        if name in ("cw", "cng"):
            raise DecibanError(f"The set {name!r} is chosen by author. Use mfw or mfc instead.")
        usage = Usage(counted.names, counted.counts, each >= 0, each, each)
        columns = FEATURE_SETS[name].chosen(usage, recipe.most_frequent, recipe.culling)
        rates = 100 * counted.counts[:, columns].toarray().astype(float) / passages.sizes[:, None]
        varies = np.ptp(rates, axis=0) > 1e-12
        mark = f" ({name})" * (len(recipe.sets) > 1)
        spellings += [wording.feature(one, name) + mark for one in counted.names[columns[varies]]]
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
    from scipy.spatial.distance import pdist, squareform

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
