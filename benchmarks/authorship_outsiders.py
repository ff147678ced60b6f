"""The three answers, and their stated errors, over draws of candidates, background and outsiders.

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
from deciban.authorship.calibration import NAMED, NOBODY, UNSURE

ANSWERS = "the right name", "a wrong name", UNSURE, NOBODY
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
    """For true authors and outsiders: the share of each of ANSWERS, and the stated error."""
    n_candidates, n_background, n_outsiders = options.authors
    able = [author for author, own in books.items() if len(own) >= options.least_books]
    candidates = random.permutation(able)[:n_candidates].tolist()
    rest = random.permutation([author for author in books if author not in candidates]).tolist()
    held = {author: random.integers(len(books[author])) for author in candidates}

    def known(authors):
        kept = [(a, book) for a in authors for i, book in enumerate(books[a]) if i != held.get(a)]
        return [" ".join(book) for _, book in kept], [author for author, _ in kept]

    def answers(book):
        n = options.length
        texts = [" ".join(book[i : i + n]) for i in range(0, len(book) - n + 1, n)]
        verdicts, _ = attributor.model_.verdicts(*attributor.model_.scored(texts), len(texts))
        closest = attributor.classes_[verdicts.log_probabilities.argmax(axis=1)]
        return list(zip(verdicts.answers, closest, strict=True))

    def shares(pairs):
        found = [(said, best == who) for who, book in pairs for said, best in answers(book)]
        kinds = [(NAMED, True), (NAMED, False)]
        named = [found.count(kind) / len(found) for kind in kinds]
        return named + [np.mean([said == one for said, _ in found]) for one in (UNSURE, NOBODY)]

    background = known(rest[:n_background]) if n_background else None
    attributor = Attributor().fit(*known(candidates), background=background)
    stated = attributor.error_rates(options.length)
    outsiders = [(a, book) for a in rest[n_background:][:n_outsiders] for book in books[a]]
    own = [(author, books[author][i]) for author, i in held.items()]
    return [*shares(own), stated.false_rejection], [*shares(outsiders), stated.false_acceptance]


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
    true, false = 100 * np.array(found, float).swapaxes(0, 1)
    for name, table in ("True authors", true), ("Outsiders", false):
        errors = table.std(axis=0) / options.draws**0.5
        parts = zip(ANSWERS, table.mean(axis=0), errors, strict=False)
        print(f"{name}: " + ", ".join(f"{x} {mean:.1f}% ± {error:.1f}" for x, mean, error in parts))
    for name, stated, measured in [
        ("rejection", true[:, 4], true[:, 2] + true[:, 3]),
        ("acceptance", false[:, 4], false[:, 1]),
    ]:
        stated, measured = stated[~np.isnan(stated)], measured[~np.isnan(stated)]
        if not len(stated):
            continue
        print(f"False {name}, in the {len(stated)} draws that state it:")
        print(f"  stated {stated.mean():.1f}%, measured {measured.mean():.1f}%")
        print(f"  in a single draw they are {np.abs(stated - measured).mean():.1f} points apart")


if __name__ == "__main__":
    main()
