import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

from deciban.authorship import Attributor
from deciban.errors import DecibanError, DecibanWarning

GERMAN = "Als der Morgen kam, ging sie mit dem Brief zu ihrer Schwester, die in der Stadt wohnte. "


def test_new_texts_go_to_their_authors(attributor, prose):
    texts = [prose(author, 1500) for author in (2, 0, 3, 1)]
    assert attributor.classes_.tolist() == ["ann", "bob", "cy", "di"]
    assert attributor.predict(texts).tolist() == ["cy", "ann", "di", "bob"]
    assert attributor.decide(texts).tolist() == ["cy", "ann", "di", "bob"]
    probabilities = attributor.predict_proba(texts)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert attributor.predict_proba(texts[1:2])[0] == pytest.approx(probabilities[1])
    assert attributor.score(texts, ["cy", "ann", "di", "di"]) == 0.75
    assert attributor.predict_proba([]).shape == (0, 4)
    assert attributor.notes_ == []


@pytest.mark.filterwarnings("ignore::deciban.errors.DecibanWarning")
@pytest.mark.parametrize("words", [60, 500, 1500])
def test_probabilities_are_as_often_right_as_they_say(prose, words):
    known = [(prose(a, 3000, seed, spread=0.1), a) for a in range(3) for seed in range(900, 924)]
    attributor = Attributor().fit(*zip(*known, strict=True))
    authors = np.arange(600) % 3
    texts = [prose(a, words, seed, spread=0.1) for seed, a in enumerate(authors)]
    probabilities = attributor.predict_proba(texts)
    accuracy = (probabilities.argmax(axis=1) == authors).mean()
    assert 0.35 < accuracy < 0.97
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.08)


def test_an_outsider_gets_no_name(attributor, prose):
    outsiders = [prose(author, 4000) for author in range(10, 30)]
    assert sum(author is None for author in attributor.decide(outsiders)) >= 15
    assert set(attributor.predict(outsiders)) <= set(attributor.classes_)


def test_decide_abstains_under_the_confidence_asked_for(attributor, prose):
    text = prose(0, 200)
    probability = attributor.predict_proba([text]).max()
    assert attributor.decide([text], probability - 1e-9).tolist() == ["ann"]
    assert attributor.decide([text], probability + 1e-9).tolist() == [None]


def test_evidence_sums_to_the_odds_and_gives_true_rates(attributor, corpus, prose):
    text = prose(1, 1200)
    answer = attributor.attribute(text, top=10**6)
    first, second, *_ = answer.probabilities.values()
    assert (answer.author, answer.best) == ("bob", "bob")
    assert answer.total == pytest.approx(10 * np.log10(first / second))
    assert abs(answer.rest) < answer.total / 4
    assert sum(item.decibans for item in answer.evidence) + answer.rest == pytest.approx(
        answer.total
    )

    def rate(text):
        return 1000 * text.split().count("the") / sum(word.isalpha() for word in text.split())

    the = next(item for item in answer.evidence if item.feature == "the")
    assert the.rate == pytest.approx(rate(text))
    assert the.rates["ann"] == pytest.approx(rate(" ".join(corpus.texts[:4])))
    assert json.loads(json.dumps(answer.to_dict()))["author"] == "bob"


def test_a_habit_is_the_strongest_evidence(prose):
    texts = [prose(0, 2000, seed) for seed in range(9)]
    habit = [text.replace(" of ", " of whilst ") for text in texts]
    attributor = Attributor(features="words").fit(texts[:4] + habit[4:8], list("aaaabbbb"))
    strongest = attributor.attribute(habit[8]).evidence[0]
    assert (strongest.feature, strongest.rates["a"]) == ("whilst", 0)


def test_rolling_finds_where_the_hand_changes(attributor, prose):
    parts = [prose(0, 4000), prose(2, 3000), prose(0, 3000, seed=1)]
    first, second, third = attributor.attribute(" ".join(parts)).rolling.stretches
    assert [first.author, second.author, third.author] == ["ann", "cy", "ann"]
    assert (first.start, first.end, second.end) == (0, second.start, third.start)
    joins = np.cumsum([sum(word.isalpha() for word in part.split()) for part in parts])
    assert [first.end, second.end, third.end] == pytest.approx(joins, abs=500)
    assert second.opening in " ".join(parts)
    assert len(attributor.attribute(prose(1, 10_000)).rolling.stretches) == 1


@pytest.mark.parametrize("text", ["", " -- ", None, "qqq zzz"])
def test_a_text_without_features_gives_no_evidence(attributor, prose, text):
    with pytest.warns(DecibanWarning, match="Text 2: .* as likely as the next"):
        assert attributor.predict_proba([prose(0, 500), text])[1] == pytest.approx([0.25] * 4)
    answer = attributor.attribute(text or "")
    assert (answer.author, answer.evidence, answer.total) == (None, [], 0)


def test_a_very_short_text_gets_a_note_and_a_weak_answer(attributor):
    answer = attributor.attribute("It was the door.")
    assert "only 4 words" in answer.notes[0]
    assert max(answer.probabilities.values()) < 0.5


def test_a_text_in_another_language_gets_no_name(attributor):
    answer = attributor.attribute(GERMAN * 30)
    assert answer.author is None
    assert "another language" in answer.notes[0]


def test_english_features_on_another_language_get_a_note(corpus):
    texts = [GERMAN * n + ending * 9 for n in (30, 31) for ending in ("Nun ja. ", "So war es. ")]
    assert "'fw' are for English" in Attributor(features="fw").fit(texts, list("abab")).notes_[0]
    assert (
        Attributor(features="fw", function_words=["der", "es"]).fit(texts, list("abab")).notes_
        == []
    )
    assert Attributor(features="fw+pos").fit(corpus).notes_ == []


def test_a_script_without_spaces_is_attributed(prose):
    def han(text):
        return "".join(chr(0x4E00 + sum(map(ord, word))) for word in text.split())

    texts = [han(prose(author, 1500, seed)) for author in (0, 1) for seed in range(4)]
    attributor = Attributor().fit(texts[:3] + texts[4:7], list("甲甲甲乙乙乙"))
    assert attributor.predict(texts[3::4]).tolist() == ["甲", "乙"]


def test_single_works_are_learned_from_with_notes(prose):
    attributor = Attributor().fit([prose(0, 4000), prose(1, 4000)], [7, 3])
    assert attributor.predict([prose(0, 900, 1), prose(1, 900, 1)]).tolist() == [7, 3]
    assert "too sure" in attributor.notes_[0]
    assert "single work by 3, 7" in attributor.notes_[1]


def test_two_sentences_are_too_few_to_calibrate_on():
    attributor = Attributor().fit(["The cat sat on the mat.", "Dogs bark; dogs bite!"], ["a", "b"])
    assert "not calibrated" in attributor.notes_[0]
    assert attributor.attribute("The cat sat on the dogs mat.").best == "a"


@pytest.mark.filterwarnings("ignore:.*was trained on")
def test_it_is_a_scikit_learn_estimator(attributor, corpus):
    texts, authors = pd.Series(corpus.texts), pd.Series(corpus.authors)
    assert cross_val_score(Attributor(), texts, authors, cv=2).tolist() == [1, 1]
    assert pickle.loads(pickle.dumps(attributor)).score(texts, authors) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "fw+bigram"}, "Did you mean 'bigrams'"),
        ({"features": []}, "no feature set"),
        ({"features": None}, "no feature set"),
        ({"learner": "svn"}, "Did you mean 'svm'"),
        ({"ngram": 2}, "Add mfw or cw"),
        ({"most_frequent": 0}, "from 1 to 50,000"),
        ({"culling": 0.5}, "percentage from 1"),
        ({"features": "cng", "keep_pronouns": False}, "does not apply to 'cng'"),
        ({"passage_words": 0}, "20 or more"),
        ({"function_words": ["the"]}, "Add fw to the features"),
        ({"features": "fw", "function_words": []}, "is empty"),
        ({"features": "fw", "function_words": ["nirgends"]}, "none of the features"),
        ({"features": "sfl", "trees": "absent.txt"}, "no file 'absent.txt'"),
    ],
)
def test_wrong_options_are_named(corpus, options, message):
    with pytest.raises(DecibanError, match=message):
        Attributor(**options).fit(corpus)


def test_wrong_calls_are_named(attributor):
    for call, message in [
        (lambda: Attributor().predict(["a"]), "Call fit first"),
        (lambda: Attributor().fit(["a", "b"]), "have no authors"),
        (lambda: attributor.predict("one text"), "Pass a list"),
        (lambda: attributor.predict(pd.DataFrame({"text": ["a"]})), "Pass a list"),
        (lambda: attributor.predict([b"bytes"]), "Text 1 is of type bytes"),
        (lambda: attributor.attribute(["a"]), "one string"),
        (lambda: attributor.decide(["a"], 90), "from 0 to 1"),
    ]:
        with pytest.raises(DecibanError, match=message):
            call()


def test_the_lack_of_one_books_heroine_is_little_evidence(prose, monkeypatch):
    texts = [prose(author, 10_000, seed, spread=0.1) for author in (0, 1) for seed in range(3)]
    texts[3] = texts[3].replace(" the ", " the emma ")

    def heroine():
        attributor = Attributor().fit(texts, list("aaabbb"))
        evidence = attributor.attribute(prose(1, 10_000, 9, spread=0.1), 10**6).evidence
        return abs(sum(item.decibans for item in evidence if item.feature == "emma"))

    discounted = heroine()
    monkeypatch.setattr("deciban.authorship.learners._trust", lambda sample: 1.0)
    assert discounted < heroine() / 2


def test_known_notes_call_for_passages_as_short(prose):
    notes = [(prose(author, 45, seed), author) for author in range(3) for seed in range(60)]
    attributor = Attributor().fit(*zip(*notes, strict=True))
    answer = attributor.attribute(prose(2, 2000, 99))
    assert answer.author == 2
    assert np.diff(answer.rolling.edges).max() < 50


def test_authors_who_cannot_be_told_apart_get_a_note(prose):
    attributor = Attributor().fit([prose(0, 500, seed) for seed in range(60)], ["a", "b"] * 30)
    assert "by chance" in attributor.notes_[0]
