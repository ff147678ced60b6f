from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import mutual_info_score

from deciban.authorship import Attributor, features
from deciban.authorship.passages import cut
from deciban.errors import DecibanError


def counts(text, name, lexicon=None, **options):
    passages = cut([text], 500, tagged=name == "pos")
    counted = features.Counting(passages, {name: lexicon}, **options).count([name])[name]
    return {k: n for k, n in zip(counted.names, counted.counts.sum(axis=0), strict=True) if n}


def choose(name, names, table, authors):
    works = np.arange(len(authors))
    counted, default = features.Counted(names, table), features.Method((name,), "ridge", 500, {})
    return default.chosen(name, counted, works >= 0, np.array(authors), works)


@pytest.mark.parametrize("n", [1, 2, 3, 5])
def test_ngrams_of_any_size(prose, n):
    text = prose(0, 400)
    peer = CountVectorizer(token_pattern=r"\S+", ngram_range=(n, n)).build_analyzer()
    unbroken = [run for run in peer(text) if run.replace(" ", "").isalpha()]
    assert counts(text, "mfw", ngram=n) == Counter(unbroken)
    letters = Counter(f" {text} "[i : i + n] for i in range(len(text) + 3 - n))
    assert counts(text, "mfc", ngram=n) == letters


def test_only_the_rarest_ngrams_are_dropped_for_room():
    assert counts("a b c d a b c a b", "bigrams", most_ngrams=2) == {"a b": 3, "b c": 2}


def test_other_texts_change_no_count(corpus):
    def tables(texts):
        found = features.Counting(cut(texts, 500)).count(["words", "bigrams", "cng"])
        return [one.columns(names).toarray() for one in found.values()]

    texts, names = ["", *corpus.texts[:5], "?"], ["the", "of the", ", and", "he ", " th"]
    apart = map(np.vstack, zip(*(tables([text]) for text in texts), strict=True))
    assert all(map(np.array_equal, tables(texts), apart))


def test_words_bigrams_and_marks_agree_with_scikit_learn(prose):
    text = prose(0, 400)
    peer = CountVectorizer(token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2)).build_analyzer()
    ours = counts(text, "words") | counts(text, "bigrams") | counts(text, "punctuation")
    assert ours == Counter(peer(text))


def test_trigrams_are_those_of_the_spaced_tokens():
    spaced = " a banana , a band "
    assert counts("A banana, a band", "cng") == Counter(spaced[i : i + 3] for i in range(17))


def test_tags_and_their_pairs():
    assert counts("The dog saw the cat", "pos") == {
        **{"DT": 2, "NN": 2, "VBD": 1},
        **{"DT NN": 2, "NN VBD": 1, "VBD DT": 1},
    }


def test_a_node_counts_the_longest_phrases_below_it(tmp_path):
    path = tmp_path / "trees.txt"
    path.write_text("# Mine\nlink\n  place: in, on\n  cause\n    against: in spite of\nof: of\n")
    assert counts("In spite of rain, in town, on top of it", "sfl", features.trees(path)) == {
        **{"link": 3, "link/place": 2, "link/cause": 1, "link/cause/against": 1},
        "of": 1,
    }


@pytest.mark.parametrize(
    ("outline", "message"),
    [("a: x\na: y", "line 2.*twice"), ("a\n  b", "no words under"), ("# none", "no nodes")],
)
def test_a_faulty_outline_is_refused(tmp_path, outline, message):
    (tmp_path / "trees.txt").write_text(outline)
    with pytest.raises(DecibanError, match=message):
        features.trees(tmp_path / "trees.txt")


def test_the_shipped_lists_are_of_the_papers_size():
    assert len(features.function_words()) == pytest.approx(512, rel=0.05)
    trees = features.trees()
    assert len(trees) == pytest.approx(372, rel=0.05)
    roots = [name for name in trees if "/" not in name]
    assert roots == ["conjunction", "preposition", "pronoun", "modality"]


def test_a_users_function_words_replace_ours(corpus, tmp_path):
    (tmp_path / "mine.txt").write_text("\ufeffThe, of\r\nupon the\r\nnirgends\r\n", "utf-8")
    for mine in tmp_path / "mine.txt", ["The", "of", "upon the", "nirgends"]:
        names = Attributor(features="fw", function_words=mine).fit(corpus).model_.names
        assert sorted(names["fw"]) == ["of", "the", "upon the"]


def test_information_gain_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    table, authors = random.poisson(0.7, (60, 5)), random.integers(0, 3, 60)
    expected = [mutual_info_score(authors, column > 0) for column in table.T]
    gains = features.information_gain(sp.csr_array(table, dtype=np.float32), authors)
    assert gains == pytest.approx(expected)


def test_cw_takes_the_informative_among_the_commonest():
    """Of 10,001 words, the last two tell the authors apart, but the very last is too rare."""
    table = np.full((4, 10_001), 2, np.float32)
    table[:, -2:] = [[3, 1], [3, 1], [0, 0], [0, 0]]
    names = np.array([f"w{i:05}" for i in range(10_001)], object)
    chosen = choose("cw", names, sp.csr_array(table), [0, 0, 1, 1])
    assert (len(chosen), chosen[0]) == (1000, 9_999)
    assert 10_000 not in chosen


def test_the_hero_of_one_book_ranks_under_a_rarer_word_of_many():
    table = sp.csr_array(np.array([[90, 1], [0, 1], [0, 1]], np.float32))
    chosen = choose("words", np.array(["emma", "whilst"], object), table, [0, 0, 1])
    assert chosen.tolist() == [1, 0]
