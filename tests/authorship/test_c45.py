import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

from deciban.authorship import c45 as module
from deciban.authorship.c45 import c45

WEKA = Path("/usr/share/java/weka.jar")


def grown(values, labels):
    return c45(sp.csr_array(np.array(values, float).reshape(len(labels), -1)), np.array(labels))


def branches(tree, node=0):
    for side, child in zip(["<=", ">"], tree.children[node], strict=True):
        if child >= 0:
            yield int(tree.features[node]), side, tree.thresholds[node]
            yield from branches(tree, child)


def test_a_threshold_is_a_value_that_occurs():
    tree = grown([0, 1, 2, 10, 11, 12], [0, 0, 0, 1, 1, 1])
    assert list(branches(tree)) == [(0, "<=", 2), (0, ">", 2)]
    assert tree.votes.tolist() == [[0.5, 0.5], [1, 0], [0, 1]]


def test_a_branch_needs_two_rows():
    assert not list(branches(grown([0, 0, 0, 0, 0, 9], [0, 0, 0, 0, 0, 1])))
    assert list(branches(grown([0, 0, 0, 0, 9, 9], [0, 0, 0, 0, 1, 1])))


def test_the_ratio_decides_among_features_of_good_gain(monkeypatch):
    """Of 40 rows, the first gains .278 bits for a split of 1, and the second .236 for .722."""
    labels = np.repeat([0, 1], 20)
    even, pure, weak = (
        np.r_[np.arange(20) < a, np.arange(20) < b] for a, b in [(4, 16), (0, 8), (9, 11)]
    )
    # Pruning then raises the larger branch, which tests the first feature, to the root.
    assert list(grown(np.column_stack([even, pure, weak]), labels).features) == [0, 0, 0]
    monkeypatch.setattr(module, "_prune", lambda root, labels: None)
    assert grown(np.column_stack([even, pure, weak]), labels).features[0] == 1
    # Without the weak feature, the average gain rules the second out.
    assert grown(np.column_stack([even, pure]), labels).features[0] == 0


def test_a_test_that_mends_one_error_by_chance_is_pruned(monkeypatch):
    table = [0] * 5 + [1] * 9, [0, 0, 1, 1, 1] + [0] * 6 + [1] * 3
    assert not list(branches(grown(*table)))
    monkeypatch.setattr(module, "_prune", lambda root, labels: None)
    assert list(branches(grown(*table)))


@pytest.mark.engines
@pytest.mark.parametrize("seed", range(8))
def test_the_tree_is_that_of_j48(tmp_path, seed):
    assert WEKA.exists() and shutil.which("java"), "Install Debian's package weka."
    random, labels = np.random.default_rng(seed), np.arange(300) % 3
    values = np.abs(random.normal(size=(3, 5))[labels] + random.normal(size=(300, 5))).round(1)
    head = "".join(f"@attribute x{j} numeric\n" for j in range(5))
    head = f"@relation r\n{head}@attribute y {{0,1,2}}\n@data"
    path = tmp_path / "table.arff"
    np.savetxt(path, np.column_stack([values, labels]), "%g", ",", header=head, comments="")
    command = ["java", "-cp", WEKA, "weka.classifiers.trees.J48", "-no-cv", "-t", path]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    theirs = [(int(j), s, float(x)) for j, s, x in re.findall(r"x(\d) (<=|>) ([\d.]+)", printed)]
    assert list(branches(grown(values, labels))) == theirs != []
