import csv
import re
from collections import Counter
from urllib.parse import unquote

import numpy as np
import pytest
from scipy.stats import zscore
from sklearn.decomposition import PCA

from deciban.authorship import explore, write_exploration, write_exploration_files
from deciban.authorship.exploration import consensus, dendrogram
from deciban.errors import DecibanError


def groups(tree):
    return {clade.texts: clade.support for clade in tree.walk() if clade.children}


def test_the_tables_are_those_of_the_textbook(corpus):
    found = explore(corpus.texts, most_frequent=30, distance="burrows")
    counts = [Counter(re.findall(r"\w+", text)) for text in corpus.texts]
    assert set(found.features) == {word for word, _ in sum(counts, Counter()).most_common(30)}
    table = np.array([[100 * own[w] / own.total() for w in found.features] for own in counts])
    assert found.frequencies == pytest.approx(table)
    a, b, *_ = z = zscore(table, ddof=1)
    assert found.distances[0, 1] == pytest.approx(np.abs(a - b).mean())
    cosine, eder = (explore(corpus.texts, most_frequent=30, distance=d) for d in ("cosine", "eder"))
    assert cosine.distances[0, 1] == pytest.approx(1 - a @ b / np.sqrt(a @ a * (b @ b)))
    assert eder.distances[0, 1] == pytest.approx((np.abs(a - b) * np.arange(30, 0, -1) / 30).mean())
    peer = PCA(10).fit(z)
    assert np.abs(found.components) == pytest.approx(np.abs(peer.transform(z)))
    assert found.explained == pytest.approx(peer.explained_variance_ratio_)


def test_the_trees_find_the_authors_without_being_told(corpus):
    found, authors = explore(corpus.texts), {frozenset(range(i, i + 4)) for i in (0, 4, 8, 12)}
    assert authors <= groups(found.dendrogram).keys()
    assert authors <= groups(found.consensus).keys()


def test_a_consensus_keeps_the_groups_of_the_majority():
    places = np.array([[0, 1, 3, 9], [0, 1, 3, 9], [0, 2, 3, 9]], float)
    trees = [dendrogram(np.abs(x - x[:, None]), "single") for x in places]
    assert trees[0].newick(["a", "b", "c", "d'e"]) == "('d''e':6,('c':2,('a':1,'b':1):1):4);"
    sure = {frozenset(range(3)): 1, frozenset(range(4)): 1}
    assert groups(consensus(trees, 0.5)) == sure | {frozenset([0, 1]): 2 / 3}
    assert groups(consensus(trees, 0.7)) == sure


def test_culling_keeps_what_enough_texts_have():
    texts = ["a a b c d", "a b b c", "a b", "a a a b"]
    kept = [explore(texts, culling=percent).features for percent in (0, 50, 51)]
    assert kept == [list("abcd"), list("abc"), list("ab")]


def test_names_stay_text_in_the_page_and_the_files(corpus, tmp_path):
    names = ["<i>$x^{$", "=1+1", "c", "d"]
    found = explore(dict(zip(names, corpus.texts, strict=False)))
    write_exploration(tmp_path / "page.html", found)
    write_exploration_files(tmp_path / "out", found)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert (page.count("<svg"), "<i>$" in page, re.search(r"https?:|src=", page)) == (
        3,
        False,
        None,
    )
    head, *rows = csv.reader((tmp_path / "out/frequencies.csv").read_text().splitlines())
    assert head == ["feature", names[0], "'=1+1", "c", "d"]
    assert pytest.approx(found.frequencies) == np.array(rows)[:, 1:].astype(float).T


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["a b", "b c"], {}, "from 3 to"),
        (["a b"] * 3, {}, "fewer than two"),
        (["a", "b", "c"], {"features": "cw"}, "chosen by author"),
        (["a", "b", "c"], {"distance": "burows"}, "Did you mean 'burrows'"),
        (["a", "b", "c"], {"strength": 0.3}, "from 0.5 to 1"),
    ],
)
def test_mistakes_are_named(texts, options, message):
    with pytest.raises(DecibanError, match=message):
        explore(texts, **options)


def test_a_page_of_many_texts_links_to_a_file_that_is_there(prose, tmp_path):
    found = explore([prose(author % 5, 300, author) for author in range(155)])
    write_exploration(tmp_path / "my page.html", found)
    (link,) = re.findall(r'href="([^#"]+\.csv)"', (tmp_path / "my page.html").read_text("utf-8"))
    _, *rows = csv.reader((tmp_path / unquote(link)).read_text().splitlines())
    assert pytest.approx(found.distances) == np.array(rows)[:, 1:].astype(float)
