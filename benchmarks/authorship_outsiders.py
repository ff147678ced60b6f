"""Stated and measured errors of verification, over draws of candidates, background and outsiders.

python benchmarks/authorship_outsiders.py DATA [--corpus german] [--authors 5 8 8] [--draws 40]

One book of each candidate is held out, and so are all of the outsiders'. Each is cut into texts of
2,000 words. DATA/authors holds the corpora as .tar.xz archives.
"""

import argparse
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from deciban.authorship import Attributor, read_corpus

ARCHIVES = {"german": ["german-novels"], "british": ["british-novels", "british-outsiders"]}


def books_by_author(data, corpus, words):
    """The middle of each book, as a list of words."""
    books = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for name in ARCHIVES[corpus]:
            shutil.unpack_archive(data / "authors" / f"{name}.tar.xz", folder, filter="data")
            found = read_corpus(Path(folder, name))
            for author, text in zip(found.authors, found.texts, strict=True):
                start = max(0, len(split := text.split()) - words) // 2
                books[author].append(split[start : start + words])
    books.pop("anonym", None)
    return books


def draw(books, options, random):
    """False rejection and false acceptance, each as stated and as measured."""
    n_candidates, n_background, n_outsiders = options.authors
    able = [author for author, own in books.items() if len(own) >= options.least_books]
    candidates = random.permutation(able)[:n_candidates].tolist()
    rest = random.permutation([author for author in books if author not in candidates]).tolist()
    held = {author: random.integers(len(books[author])) for author in candidates}

    def known(authors):
        kept = [(a, book) for a in authors for i, book in enumerate(books[a]) if i != held.get(a)]
        return [" ".join(book) for _, book in kept], [author for author, _ in kept]

    def turned_away(some):
        n = options.length
        texts = [" ".join(book[i : i + n]) for book in some for i in range(0, len(book) - n + 1, n)]
        return np.mean([author is None for author in attributor.decide(texts)])

    background = known(rest[:n_background]) if n_background else None
    attributor = Attributor().fit(*known(candidates), background=background)
    stated = attributor.error_rates(options.length)
    outsiders = [book for author in rest[n_background:][:n_outsiders] for book in books[author]]
    rejected = turned_away([books[author][i] for author, i in held.items()])
    return stated.false_rejection, rejected, stated.false_acceptance, 1 - turned_away(outsiders)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--corpus", choices=ARCHIVES, default="german")
    parser.add_argument("--authors", type=int, nargs=3, default=[5, 8, 8])
    parser.add_argument("--least-books", type=int, default=2, help="of a candidate")
    parser.add_argument("--draws", type=int, default=40)
    parser.add_argument("--length", type=int, default=2000, help="of a disputed text")
    parser.add_argument("--words", type=int, default=40_000, help="of each book")
    options = parser.parse_args()
    books = books_by_author(options.data, options.corpus, options.words)
    found = [draw(books, options, np.random.default_rng([1, n])) for n in range(options.draws)]
    for name, pairs in zip(
        ["rejection", "acceptance"], np.hsplit(100 * np.array(found, float), 2), strict=True
    ):
        (stated, measured), error = pairs.mean(axis=0), pairs[:, 1].std() / options.draws**0.5
        gap = np.abs(np.diff(pairs)).mean()
        print(f"False {name}: stated {stated:.1f}%, measured {measured:.1f}% ± {error:.1f}")
        print(f"  in a single draw they are {gap:.1f} points apart")


if __name__ == "__main__":
    main()
