"""Cosine Delta on whole books: what the source of the z-scores, and names, do to its accuracy.

python benchmarks/authorship_delta.py DATA [--draws 30]

Each draw learns one book by each author, and attributes the rest by the 1,000 most frequent words.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from authorship_outsiders import ARCHIVES, books_by_author
from scipy.spatial.distance import cdist

from deciban.authorship import Attributor, styles
from deciban.authorship.attributor import method_of
from deciban.authorship.corpus import as_works
from deciban.authorship.features import membership, rates_of
from deciban.authorship.learners import LEARNERS
from deciban.tables import Notes


def accuracies(known, keep_names, draws):
    method = method_of(Attributor(features="mfw", keep_names=keep_names))
    counted = styles.CountedCorpus(known, method.cut(known.texts), method, Notes())
    passages, right = counted.is_passage, defaultdict(list)
    by_book = membership(counted.works[passages])
    words = by_book @ counted.sizes[passages]
    for seed in range(draws):
        order = np.random.default_rng(seed).permutation(len(words))
        learned = order[np.unique(known.authors[order], return_index=True)[1]]
        rows = np.isin(counted.works, learned)
        columns = counted.choose(rows)
        delta = LEARNERS["cosine"](counted.training_set(rows, columns))
        rates = rates_of(by_book @ counted.counts(passages, columns), words)
        table = rates.toarray()
        z = (table - table[learned].mean(axis=0)) / table[learned].std(axis=0)
        for name, scores in {
            "z-scores of passages": replace(delta, sizes=np.ones(2)).scores(rates, words),
            "z-scores of books, by scipy": -cdist(z, z[learned], "cosine"),
            "deciban": delta.scores(rates, words),
        }.items():
            right[name] += np.delete(scores.argmax(axis=1) == known.authors, learned).tolist()
    return {name: f"{np.mean(found):.1%}" for name, found in right.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=30)
    options = parser.parse_args()
    for corpus in ARCHIVES:
        books = books_by_author(options.data, corpus, 10**7)
        pairs = [(" ".join(book), author) for author, own in books.items() for book in own]
        known = as_works(*zip(*pairs, strict=True), None, None, Notes())
        for keep_names in True, False:
            names = "with" if keep_names else "without"
            print(f"{corpus}, {names} names: {accuracies(known, keep_names, options.draws)}")


if __name__ == "__main__":
    main()
