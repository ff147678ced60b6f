"""The learner c45 beside Weka's J48, both with their defaults.

python benchmarks/c45.py DATA [--only tables novels] [--words N] [--weka weka.jar]

It needs Java and Weka (Debian's package weka). DATA/authors holds british-novels.tar.xz.
"""

import argparse
import re
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from deciban.authorship import Attributor, read_corpus, styles
from deciban.authorship.attributor import method_of
from deciban.authorship.c45 import c45
from deciban.authorship.corpus import as_works
from deciban.authorship.evaluation import GRID_FEATURES
from deciban.authorship.features import rates_of
from deciban.tables import Notes
from deciban.tuning.folds import splits


def write_arff(path, values, labels, classes):
    head = [f"@attribute x{j} numeric" for j in range(values.shape[1])]
    head = "\n".join(["@relation r", *head, f"@attribute y {{{classes}}}", "@data"])
    np.savetxt(path, np.column_stack([values, labels]), "%.9g", ",", header=head, comments="")


def j48(weka, folder, *tables):
    """What J48 prints, given a table to train on and perhaps one to test on."""
    command = ["java", "-XX:+UseSerialGC", "-cp", weka, "weka.classifiers.trees.J48", "-no-cv"]
    for flag, table in zip(["-t", "-T"], tables, strict=False):
        write_arff(folder / f"{flag}.arff", *table, ",".join(map(str, np.unique(tables[0][1]))))
        command += [flag, folder / f"{flag}.arff"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def outline(tree, node=0, depth=0):
    """Each branch as its depth, feature, side, threshold and, at a leaf, class."""
    for side, child in zip(["<=", ">"], tree.children[node], strict=True):
        if child >= 0:
            label = str(tree.votes[child].argmax()) if tree.children[child, 0] < 0 else ""
            yield depth, int(tree.features[node]), side, round(tree.thresholds[node], 5), label
            yield from outline(tree, child, depth + 1)


def outline_of_j48(printed):
    lines = re.findall(r"^([| ]*)x(\d+) (<=|>) ([\d.]+)(?:: (\d+))?", printed, re.MULTILINE)
    return [(bars.count("|"), int(j), side, round(float(x), 5), y) for bars, j, side, x, y in lines]


def small_tables(n_random=40):
    from sklearn import datasets

    for name in "iris", "wine", "breast_cancer", "digits":
        yield name, *getattr(datasets, f"load_{name}")(return_X_y=True)
    for seed in range(n_random):
        random = np.random.default_rng(seed)
        rows, columns, classes = random.integers([30, 2, 2], [400, 9, 5])
        labels = np.arange(rows) % classes
        values = random.normal(size=(classes, columns))[labels] + random.normal(
            size=(rows, columns)
        )
        yield f"random {seed}", np.round(values - values.min(), seed % 3), labels


def tables(folder, options):
    same, branches = {}, 0
    for name, values, labels in small_tables():
        theirs = outline_of_j48(j48(options.weka, folder, (values, labels)))
        same[name] = list(outline(c45(sp.csr_array(values), labels))) == theirs
        branches += len(theirs)
    print(f"The same tree on {sum(same.values())} of {len(same)} tables ({branches:,} branches)")
    print(f"  it differs on {[name for name in same if not same[name]]}")


def novels(folder, options):
    shutil.unpack_archive(options.data / "authors/british-novels.tar.xz", folder, filter="data")
    whole = read_corpus(folder / "british-novels")
    openings = [" ".join(text.split()[: options.words]) for text in whole.texts]
    known = as_works(openings, whole.authors, None, None, Notes())
    rows_of_grid = GRID_FEATURES[:7]
    method = method_of(Attributor(features=rows_of_grid))
    counted = styles.CountedCorpus(known, method.cut(known.texts), method, Notes())
    passages, right, seconds = counted.is_passage, np.zeros((len(rows_of_grid), 2)), 0
    for _, fold in splits(styles.work_folds(counted.authors, counted.works, 3)):
        chosen = counted.choose(~fold)
        for i, sets in enumerate(rows_of_grid):
            columns = {name: chosen[name] for name in sets.split("+")}
            # Per 1,000 words, since J48 takes values within 0.00001 for equal.
            train, test = (
                (1000 * rates_of(counted.counts(at, columns), counted.sizes[at]), authors)
                for at in (passages & ~fold, passages & fold)
                for authors in [counted.authors[at]]
            )
            start = time.process_time()
            right[i, 0] += (c45(*train).scores(test[0]).argmax(axis=1) == test[1]).sum()
            seconds += time.process_time() - start
            printed = j48(options.weka, folder, *((x.toarray(), y) for x, y in (train, test)))
            right[i, 1] += int(re.findall(r"Correctly Classified Instances +(\d+)", printed)[-1])
    percent = 100 * right / passages.sum()
    print(f"Percent right of {passages.sum():,} passages, in three folds of whole books: c45, J48")
    for name, (ours, theirs) in zip(
        [*rows_of_grid, "mean"], [*percent, percent.mean(0)], strict=True
    ):
        print(f"  {name:8} {ours:.2f} {theirs:.2f}")
    java = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    print(f"CPU seconds: c45 {seconds:.0f}; Java, with starting and reading, {java:.0f}")


def main():
    parts = {part.__name__: part for part in (novels, tables)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--words", type=int, default=30_000, help="of each novel")
    parser.add_argument("--weka", default="/usr/share/java/weka.jar")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only:
            parts[name](Path(folder), options)


if __name__ == "__main__":
    main()
