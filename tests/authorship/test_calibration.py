import numpy as np
import pytest

from deciban.authorship import Attributor, Corpus, evaluate
from deciban.authorship.calibration import NOBODY
from deciban.errors import DecibanError, DecibanWarning


@pytest.fixture(scope="module")
def background(prose):
    pairs = [(prose(author, 2000, seed), author) for author in range(50, 56) for seed in range(3)]
    return [text for text, _ in pairs], [f"other {author}" for _, author in pairs]


@pytest.fixture(scope="module")
def guarded(corpus, background):
    return Attributor().fit(corpus.only(["ann", "bob"]), background=background)


def test_the_background_is_never_named(guarded, prose):
    texts = [prose(0, 2000), prose(1, 2000), prose(52, 2000, 9)]
    assert guarded.classes_.tolist() == ["ann", "bob"]
    assert guarded.decide(texts).tolist() == ["ann", "bob", None]
    assert guarded.predict_proba(texts).sum(axis=1) == pytest.approx([1, 1, 1])
    answer = guarded.attribute(texts[2])
    assert (answer.nearest, set(answer.probabilities)) == ("other 52", {"ann", "bob"})


def test_the_stated_rates_are_those_of_new_texts(prose):
    def works(authors, seeds, words):
        pairs = [(prose(a, words, seed, spread=0.25), a) for a in authors for seed in seeds]
        return [text for text, _ in pairs], [author for _, author in pairs]

    background = works(range(50, 66), range(6), 1500)
    attributor = Attributor().fit(*works(range(4), range(6), 1500), background=background)
    stated = attributor.error_rates(500)
    true, false = works(range(4), range(100, 160), 500), works(range(100, 340), [0], 500)
    rejected, refused = (np.equal(attributor.decide(x), None).mean() for x, _ in (true, false))
    assert (stated.outsiders, stated.works) == (20, 120)
    assert 0.1 < rejected < 0.5 and 0 < 1 - refused < 0.1
    assert stated.false_rejection == pytest.approx(rejected, abs=0.08)
    assert stated.false_acceptance == pytest.approx(1 - refused, abs=0.04)


def test_one_candidate_is_verified_against_the_background(corpus, prose):
    attributor = Attributor().fit(corpus.only(["bob"]), background=corpus)
    assert "own works out of the background" in attributor.notes_[0]
    yes, no = attributor.attribute(prose(1, 2000)), attributor.attribute(prose(2, 2000))
    assert (yes.author, yes.probabilities, no.author, no.against) == ("bob", {"bob": 1}, None, "cy")
    assert no.total < 0 < yes.total
    joint = attributor.attribute(f"{prose(1, 3000)} {prose(2, 3000)}")
    assert [stretch.author for stretch in joint.rolling.stretches] == ["bob", None]


def test_every_answer_says_how_far_to_trust_it(attributor, guarded, corpus, prose):
    pair = Attributor().fit(corpus.only(["ann", "bob"]))
    said = [one.attribute(prose(0, 2000)).reliability for one in (guarded, attributor, pair)]
    assert ["suppose that a known author" in words for words in said] == [False, True, True]
    assert ["False acceptance: not measured" in words for words in said] == [False, False, True]
    assert all("False rejection: " in words for words in said)
    assert "No error rates" in guarded.attribute("It was.").reliability


def test_parts_of_learned_works_vouch_for_no_rate_of_rejection(prose):
    attributor = Attributor().fit([prose(author, 3000) for author in range(3)], list("abc"))
    rates = attributor.error_rates(1000)
    assert (rates.false_rejection, rates.outsiders) == (None, 3)


def test_the_background_is_saved(guarded, prose, tmp_path):
    guarded.save(tmp_path / "a.deciban")
    after, text = Attributor.load(tmp_path / "a.deciban"), prose(52, 2000)
    assert after.attribute(text).to_dict() == guarded.attribute(text).to_dict()


def test_only_the_candidates_are_evaluated(corpus, background):
    found = evaluate(Attributor(), corpus.only(["ann", "bob"]), folds=2, background=background)
    assert (len(found.works), found.works_right, len(found.confusion)) == (8, 8, 2)


def test_a_text_that_was_trained_on_is_noticed_in_any_dress(attributor, corpus, prose):
    words = corpus.texts[5].split()
    for text in (
        corpus.texts[5],
        "\n".join(words[700:1000]).upper(),
        prose(1, 900) + corpus.texts[5],
    ):
        answer = attributor.attribute(text)
        assert "was trained on, in 'book 1'" in answer.notes[0]
        assert answer.error_rates.false_acceptance is None
    assert attributor.attribute(f"{prose(1, 3000)} {' '.join(words[:100])}").notes == []
    with pytest.warns(DecibanWarning, match="Text 2: All or part"):
        attributor.predict([prose(1, 900), corpus.texts[5]])


def test_a_background_that_cannot_serve_is_refused(corpus):
    for background, message in [
        (corpus, "anybody but the candidates"),
        (Corpus(corpus.texts, ["x"] * 16), "anybody but the candidates"),
        (["one text", "another"], "needs its authors"),
        ((["a text"], ["x", "y"]), "Give one per text"),
    ]:
        with pytest.raises(DecibanError, match=message):
            Attributor().fit(corpus, background=background)


def blend(prose, words, share, seed=0):
    """A relative of author 0, who takes this share of their words from that author's rates."""
    own, other = prose(0, words, seed).split(), prose(70, words, seed).split()
    return " ".join(np.where(np.random.default_rng(seed).random(words) < share, own, other))


def test_a_relative_is_unsure_in_the_whole_and_in_every_stretch(attributor, prose):
    texts = [blend(prose, 8000, share) for share in (1, 0.55, 0)]
    author, relative, stranger = map(attributor.attribute, texts)
    assert [one.headline for one in (author, relative, stranger)] == ["ann", "unsure", NOBODY]
    assert (relative.author, relative.best, relative.to_dict()["verdict"]) == (
        None,
        "ann",
        "unsure",
    )
    assert relative.floor < relative.resemblance < relative.bar
    assert [(one.author, one.verdict) for one in relative.rolling.stretches] == [(None, "unsure")]
    assert attributor.decide(texts).tolist() == ["ann", None, None]
    assert attributor.predict(texts[:2]).tolist() == ["ann", "ann"]


def test_verifying_a_relative_is_neither_yes_nor_no(corpus, prose):
    attributor = Attributor().fit(corpus.only(["ann"]), background=corpus)
    answers = [attributor.attribute(blend(prose, 8000, share)) for share in (1, 0.55, 0)]
    assert [one.headline for one in answers] == ["yes, by ann", "unsure", "no, not by ann"]
    assert [one.to_dict()["verified"] for one in answers] == [True, None, False]


def test_two_candidates_alone_name_few_outsiders(corpus, prose):
    attributor = Attributor().fit(corpus.only(["ann", "bob"]))
    outsiders = attributor.decide([prose(author, 2000) for author in range(100, 200)])
    own = attributor.decide([prose(seed % 2, 2000, seed) for seed in range(40)])
    assert np.not_equal(outsiders, None).mean() <= 0.1
    assert (own == ["ann", "bob"] * 20).mean() >= 0.65


def test_a_text_that_suits_two_candidates_gets_no_name(prose):
    twins = [
        (prose(style, 2000, 10 * i + n), i)
        for i, style in enumerate([0, 0, 1, 2, 3])
        for n in range(4)
    ]
    answer = Attributor().fit(*zip(*twins, strict=True)).attribute(prose(0, 2000, 99))
    assert (answer.verdict, answer.best in (0, 1)) == ("unsure", True)


def test_a_true_authors_few_lines_are_seldom_none_of_these(attributor, prose):
    answers = [attributor.attribute(prose(0, 40, seed)).verdict for seed in range(60)]
    assert answers.count(NOBODY) <= 4
    assert {attributor.attribute(text).verdict for text in ("", "qqq", "It was.")} == {"unsure"}
