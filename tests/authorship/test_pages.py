"""The two pages in real browsers, and the same pictures in matplotlib."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from deciban import authorship
from deciban.authorship import Attributor, Corpus, explore, write_exploration, write_report

MARKUP = "</script><img src=x> $x^2$ {{7*7}}&amp;"
LONG = "an_author_whose_name_is_far_too_long_for_the_width_of_any_phone"
SIZES = [(1100, False), (1100, True), (390, False), (390, True)]
# The pairs of visible labels that overlap, in any one chart.
OVERPRINTED = """
    const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
      && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
    return [...document.querySelectorAll(".chart")].flatMap((chart) => {
      const shown = [...chart.querySelectorAll(".label, .y")].filter((x) => x.checkVisibility());
      return shown.flatMap((a, i) => shown.slice(0, i)
        .filter((b) => meet(a.getBoundingClientRect(), b.getBoundingClientRect()))
        .map((b) => [a.textContent, b.textContent]));
    });
"""


@pytest.fixture(scope="module")
def answers(corpus, prose):
    names = {"ann": MARKUP, "bob": LONG}
    attributor = Attributor().fit(corpus.texts, [names.get(a, a) for a in corpus.authors])
    texts = {
        MARKUP: prose(1, 2000),
        "joint": f"{prose(0, 3000)} {prose(1, 3000)}",
        f"a/deep/folder/{LONG}.txt": prose(40, 2000),
        "empty": "",
    }
    return attributor, {name: attributor.attribute(text) for name, text in texts.items()}


@pytest.fixture(scope="module")
def books(prose):
    """66 books by 22 authors, and one by nobody."""
    authors = [MARKUP, LONG, *(f"author {n}" for n in range(20))]
    rows = [
        (prose(i, 1000, n), a, f"{a}/book {n}") for i, a in enumerate(authors) for n in range(3)
    ]
    return explore(Corpus(*zip(*rows, (prose(3, 1000, 9), None, "a letter"), strict=True)))


@pytest.mark.engines
@pytest.mark.parametrize(("width", "dark"), SIZES)
def test_an_attribution_can_be_read(open_url, answers, tmp_path, width, dark):
    write_report(tmp_path / "page.html", *answers)
    page = open_url((tmp_path / "page.html").as_uri(), width, dark)
    assert page.faults(width) == []
    assert page.run(OVERPRINTED) == []
    assert MARKUP in page.text("#text-1 h2")
    assert f"likeliest author is {LONG}" in page.text("#text-1 .lead")
    assert MARKUP in page.text("#text-2 .chart")
    assert page.count("img") == 0


@pytest.mark.engines
@pytest.mark.parametrize(("width", "dark"), SIZES)
def test_an_exploration_of_many_books_can_be_read(open_url, books, tmp_path, width, dark):
    write_exploration(tmp_path / "page.html", books)
    page = open_url((tmp_path / "page.html").as_uri(), width, dark)
    assert page.count(".cells tr") == 68
    # The rows of the matrix are alike, and axe takes long over thousands of cells.
    page.run('document.querySelectorAll(".cells tr:nth-child(n+8)").forEach((x) => x.remove())')
    assert page.faults(width) == []
    assert page.run(OVERPRINTED) == []
    assert all(name in page.text(".chart") for name in books.names)
    labels = page.run("""return [...document.querySelectorAll("#map .label")]
        .filter((x) => x.checkVisibility()).map((x) => x.textContent)""")
    assert labels[0] == "a letter" and len(labels) >= 8
    assert page.count("img") == 0


def test_a_dendrogram_has_a_branch_to_every_name(books):
    ax = authorship.plot_dendrogram(books, Figure().add_subplot())
    points = np.vstack([line.get_xydata() for line in ax.lines])
    assert sorted(points[points[:, 0] == 0, 1]) == list(range(67))
    shown = [label.get_text() for label in ax.get_yticklabels()]
    assert shown.index("a letter") == books.dendrogram.leaves().index(66)


def test_the_map_has_a_dot_for_every_text(books):
    ax = authorship.plot_components(books, Figure().add_subplot())
    dots = np.vstack([one.get_offsets() for one in ax.collections])
    assert np.sort(np.asarray(dots), axis=0) == pytest.approx(
        np.sort(books.components[:, :2], axis=0)
    )


def test_the_rolling_plot_names_each_stretch(attributor, prose):
    rolling = attributor.attribute(f"{prose(0, 3000)} {prose(2, 3000)}").rolling
    ax = authorship.plot_rolling(rolling, Figure().add_subplot())
    assert {text.get_text() for text in ax.texts} == {"ann", "cy"}
