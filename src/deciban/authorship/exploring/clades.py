"""Trees of texts: a dendrogram, and the consensus of several."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from deciban.kernels.arrays import Floats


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
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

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
