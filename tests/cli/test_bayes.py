import json

import pytest

PRIORS = "--prior ill=0.008 --prior well=0.992"
POSITIVE = "--likelihood ill=0.98 --likelihood well=0.03"


@pytest.fixture
def bayes(deciban):
    return lambda line: deciban("bayes", *line.split())


def test_the_rare_disease_in_words(bayes):
    ran = bayes(f"{PRIORS} {POSITIVE}")
    assert ran.status == 0
    assert ran.out.splitlines()[1].split() == ["ill", "0.008", "0.98", "0.208511", "+15.14"]
    assert "(MAP): well" in ran.out and "Maximum likelihood:  ill" in ran.out
    assert "Of 1,000 cases, about 8 are ill, and about 8 of those" in ran.out
    assert "So about 38 show the evidence: about 8 ill, about 30 well." in ran.out


def test_json_keeps_full_precision(bayes):
    found = json.loads(bayes(f"{PRIORS} {POSITIVE} --json").out)
    assert found["posteriors"]["ill"] == pytest.approx(784 / 3760, rel=1e-14)
    assert (found["map"], found["maximum_likelihood"]) == ("well", "ill")
    assert found["frequencies"]["show"] == pytest.approx({"ill": 7.84, "well": 29.76})


def test_repeated_likelihoods_are_further_observations(bayes):
    found = json.loads(bayes(f"{PRIORS} {POSITIVE} {POSITIVE} --json").out)
    assert found["posteriors"]["ill"] == pytest.approx(1 / (1 + 124 * (3 / 98) ** 2))


def test_fractions_percentages_and_equal_priors(bayes):
    found = json.loads(bayes("--likelihood fair=1/216 --likelihood loaded=2.5% --json").out)
    assert found["posteriors"]["loaded"] == pytest.approx(5.4 / 6.4)


def test_odds_stand_for_priors(bayes):
    assert (
        bayes(f"--odds ill=1 --odds well=124 {POSITIVE}").out == bayes(f"{PRIORS} {POSITIVE}").out
    )
    assert "say the same" in bayes(f"--odds ill=1 {PRIORS} {POSITIVE}").err


def test_certainty_is_valid_json(bayes):
    found = json.loads(
        bayes("--prior a=1 --prior b=0 --likelihood a=1 --likelihood b=0 --json").out
    )
    assert found["posteriors"] == {"a": 1, "b": 0} and found["decibans"] == {"a": None, "b": None}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--likelihood a=0.5 --likelihood b=0.5", "a and b (a tie)"),
        ("--likelihood a=3 --likelihood b=0.5", "is a density"),
        ("--likelihood a=1e-30 --likelihood b=1e-31", "too rare"),
        (f"--prior ill=1e-5 --prior well=0.99999 {POSITIVE}", "Of 1,000,000 cases, about 10 are"),
        ("--likelihood \x1b[2Ja=0.5 --likelihood b=0.2", "\\x1b[2Ja"),
    ],
)
def test_unusual_answers_are_put_plainly(bayes, line, words):
    ran = bayes(line)
    assert words in ran.out and "\x1b" not in ran.out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "two or more hypotheses"),
        (PRIORS, "--likelihood NAME=P"),
        (f"--prior ill=0.1 --prior well=0.8 {POSITIVE}", "priors sum to 0.9"),
        (f"{PRIORS} --prior ill=0.5 {POSITIVE}", "two values"),
        (f"{PRIORS} --likelihood ill=-0.1 --likelihood well=1", "likelihood of 'ill' is -0.1"),
        (f"{PRIORS} --likelihood ill=nan --likelihood well=1", "likelihood of 'ill' is nan"),
        (f"{PRIORS} --likelihood ill=1 --likelihood wel=1", "unknown hypothesis"),
        (f"{PRIORS} --likelihood ill=1", "no likelihood for 'well'"),
        (f"{PRIORS} {POSITIVE} --likelihood ill=1", "no likelihood for 'well'"),
        (f"{PRIORS} --likelihood ill=0 --likelihood well=0", "impossible under every hypothesis"),
        (f"{PRIORS} --likelihood ill=0,98", "as 0.25, 25% or 1/4"),
        (f"{PRIORS} --likelihood ill", "NAME=P"),
    ],
)
def test_mistakes_are_named(bayes, line, message):
    ran = bayes(line)
    assert (ran.status, ran.out) == (2, "") and message in ran.err
