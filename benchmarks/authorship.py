"""Authorship attribution with the defaults: accuracy, outsiders, changes of hand and speed.

python benchmarks/authorship.py DATA [--only novels federalist rolling speed memory]

DATA/authors holds british-novels, british-outsiders and federalist as .tar.xz archives.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import permutations
from pathlib import Path

import numpy as np

from deciban.authorship import Attributor, Corpus, evaluate, read_corpus


def novels(folder):
    known = read_corpus(folder / "british-novels")
    found = evaluate(Attributor(), known, folds=len(known.texts))
    print(f"Novels, one book held out at a time: {found.passages:,} passages")
    print(f"  accuracy {found.accuracy:.4f}, balanced {found.balanced_accuracy:.4f}")
    print(f"  log loss {found.log_loss:.4f}, calibration error {found.calibration_error:.4f}")
    print(f"  of {len(found.works)} books {found.works_right} are right")
    print(f"  verdicts: {Counter(work.verdict for work in found.works)}")
    attributor = Attributor().fit(known)
    verifier = Attributor().fit(known.only(["cbronte"]), background=known)
    outsiders = read_corpus(folder / "british-outsiders")
    for work, text in zip(outsiders.works, outsiders.texts, strict=True):
        for answer in attributor.attribute(text), verifier.attribute(text):
            print(
                f"  {work}: {answer.headline} (closest {answer.best}, resemblance "
                f"{answer.resemblance:.2f}, floor {answer.floor:.2f}, bar {answer.bar:.2f}), "
                f"stretches {[stretch.answer for stretch in answer.rolling.stretches]}"
            )


def federalist(folder):
    papers = read_corpus(folder / "federalist")
    known = papers.only(["hamilton", "madison"])
    found = evaluate(Attributor(), known, folds=len(known.texts))
    print(f"Federalist, one paper held out at a time: {found.works_right} of {len(found.works)}")
    print(f"  verdicts: {Counter(work.verdict for work in found.works)}")
    for candidates, others in [
        (["hamilton", "madison"], ["disputed", "jay"]),
        (["hamilton", "jay", "madison"], ["disputed"]),
        (["jay", "madison"], ["hamilton"]),
        (["hamilton", "jay"], ["madison"]),
    ]:
        attributor = Attributor().fit(papers.only(candidates))
        for other in others:
            answers = list(map(attributor.attribute, papers.only([other]).texts))
            print(f"  {other} among {candidates}: {Counter(one.headline for one in answers)}")
            print(f"    closest: {Counter(one.best for one in answers)}")


def rolling(folder, length=5000):
    """Hold out one book by each author. Splice extracts of every two, and try them unspliced."""
    known = read_corpus(folder / "british-novels")
    held = dict(zip(known.authors, known.texts, strict=True))
    rest = [
        pair for pair in zip(known.texts, known.authors, strict=True) if pair[0] != held[pair[1]]
    ]
    attributor = Attributor().fit(Corpus(*zip(*rest, strict=True)))
    words = {author: text.split() for author, text in held.items()}

    def extract(author, number):
        return " ".join(words[author][number * length : (number + 1) * length]) + " "

    misses = []
    pairs = list(permutations(held, 2))
    for number, (first, second) in enumerate(pairs):
        head = extract(first, number % 8)
        stretches = attributor.attribute(head + extract(second, number % 8)).rolling.stretches
        if len(stretches) == 2:
            miss = abs(stretches[1].start - attributor.attribute(head).words)
            misses.append((miss, [stretch.author for stretch in stretches] == [first, second]))
    print(
        f"Rolling: one change found in {len(misses)} of {len(pairs)} splices of {length} words each"
    )
    median, named = np.median([miss for miss, _ in misses]), sum(right for _, right in misses)
    print(f"  median distance from the join {median:.0f} words; both authors named in {named}")
    whole = [extract(author, n) + extract(author, n + 1) for author in held for n in (0, 2, 4, 6)]
    for name, texts in ("unspliced extracts", whole), ("whole books", list(held.values())):
        changed = sum(len(attributor.attribute(text).rolling.stretches) > 1 for text in texts)
        print(f"  a false change in {changed} of {len(texts)} {name}")


def speed(folder, repeats=3):
    from sklearn.base import clone
    from sklearn.feature_extraction.text import CountVectorizer

    known = read_corpus(folder / "british-novels")
    books = [text.split() for text in known.texts]
    passages = [" ".join(words[i : i + 500]) for words in books for i in range(0, len(words), 500)]
    counter = CountVectorizer(token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2))
    start = time.process_time()
    names = Attributor().fit(known).model_.names
    print(f"The first training: {time.process_time() - start:.2f} s")
    chosen = clone(counter).set_params(vocabulary=sorted(set().union(*names.values())))
    jobs = {
        "Attributor.fit": lambda: Attributor().fit(known),
        "CountVectorizer, passages": lambda: counter.fit_transform(passages),
        "CountVectorizer, whole books": lambda: counter.fit_transform(known.texts),
        "CountVectorizer, given our features": lambda: chosen.transform(passages),
    }
    seconds = {name: [] for name in jobs}
    for _ in range(repeats):
        for name, job in jobs.items():
            start = time.process_time()
            job()
            seconds[name].append(time.process_time() - start)
    ours = np.median(seconds["Attributor.fit"])
    print(f"Training on the novels, CPU seconds, median of {repeats}")
    for name, times in seconds.items():
        median = np.median(times)
        print(f"  {name}: {median:.2f}, {median / ours:.2f} times ours")


def memory(folder):
    """Train on the novels three times over. Each copy has authors, and rare words, of its own."""
    books = sorted((folder / "british-novels").glob("*/*.txt"))
    counts = Counter(word for book in books for word in re.findall(r"\w+", book.read_text()))
    common, words = {word for word, _ in counts.most_common(5000)}, 0
    for book in books:
        parts = re.split(r"(\w+)", book.read_text())
        for ending in "", "a", "o":
            copy = parts.copy()
            copy[1::2] = [word if word in common else word + ending for word in parts[1::2]]
            home = folder / "large" / f"{book.parent.name}-{ending}"
            home.mkdir(parents=True, exist_ok=True)
            (home / book.name).write_text(text := "".join(copy))
            words += len(text.split())
    command = ["authors", "attribute", folder / "large", "--save", folder / "large.deciban"]
    child = subprocess.Popen([sys.executable, "-m", "deciban", *command])
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    seconds = usage.ru_utime + usage.ru_stime
    print(f"Training on {words:,} words: {usage.ru_maxrss / 1024:,.0f} MiB, {seconds:.0f} CPU s")


def main():
    parts = {part.__name__: part for part in (memory, speed, novels, federalist, rolling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in "british-novels", "british-outsiders", "federalist":
            archive = options.data / "authors" / f"{name}.tar.xz"
            shutil.unpack_archive(archive, folder, filter="data")
        for name in options.only:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
