from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban.authorship.passages import cut, has_words, openings
from deciban.authorship.tagger import TAGS

CLEAN = '"Mr Day," she said - "it\'s a fine office; an office, a well-known one..."'


def spelled(texts, size=500):
    found = cut(texts, size)
    return [" ".join(found.words[i] for i in found.ids[a:b]) for a, b in pairwise(found.starts)]


@pytest.mark.parametrize(
    "edition",
    [
        CLEAN,
        "“Mr. Day,” she said—“it’s a _fine_ ofﬁce; an office, a well‐known one…”",
        "`MR. DAY,' she said--`itʼs a *fine* of-\r\nfice; an office, a well-\nknown one. . .'",
        "\ufeff« Mr Day, » she\nsaid ‒ „it´s a fine of\u00adfice\u00a0; "
        "an office, a well known one...“",
    ],
)
def test_typography_is_not_style(edition):
    expected = "mr day , she said it s a fine office ; an office , a well known one . . ."
    assert spelled([edition]) == [expected]


def test_passages_are_equal_and_keep_their_marks():
    assert spelled(["a b, c d. e f!", "", "g"], size=2) == ["a b ,", "c d .", "e f !", "g"]
    found = cut(["w " * 1400, "...", "w " * 30], 500)
    assert found.sizes.tolist() == [466, 467, 467, 30]
    assert found.owners.tolist() == [0, 0, 0, 2]


def test_each_han_character_is_a_word():
    assert spelled(["學而時\n習之，"]) == ["學 而 時 習 之 ,"]


@given(st.lists(st.text(st.characters() | st.sampled_from("ab .-\n_ʼ\ud800"), max_size=30)))
def test_any_text_is_cut_and_tagged_without_losing_a_word(texts):
    whole, parts = cut(texts, 1000), cut(texts, 2, tagged=True)
    assert parts.sizes.sum() == whole.sizes.sum()
    assert (parts.sizes > 0).all()
    assert len(parts.tags) == len(parts.ids)
    assert {i for i, text in enumerate(texts) if has_words(text)} <= set(whole.owners)
    for owner, size in zip(whole.owners, whole.sizes, strict=True):
        assert openings(texts[owner], [size - 1])[0]


def test_the_tagger_uses_context():
    found = cut(["She will book a room. The book is John's, and he has walked."], 500, tagged=True)
    tags = " ".join(TAGS[tag] for tag in found.tags)
    assert tags == "PRP MD VB DT NN . DT NN VBZ NNP POS , CC PRP VBZ VBN ."
    assert len(set(TAGS)) == 38


def test_each_version_of_the_tokeniser_cuts_in_its_own_way():
    text = "soft\u200dware วันนี้"
    assert cut([text], 100).words == ["software", "วัน", "นี้"]
    assert cut([text], 100, tokeniser=1).sizes.tolist() == [3]
    assert openings(text, [2]) == ["นี้"] and openings(text, [2], tokeniser=1) == ["วันนี้"]
