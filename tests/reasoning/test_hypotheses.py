import math

import pytest

from deciban import DecibanError
from deciban.families import Categorical, Normal
from deciban.reasoning import Hypotheses, Words

TEST = {"ill": {"+": 0.98, "-": 0.02}, "well": {"+": 0.03, "-": 0.97}}


def patient():
    return Hypotheses({"ill": 0.008, "well": 0.992}, TEST)


def test_the_rare_disease():
    found = patient().update("+")
    assert found["ill"] == pytest.approx(0.208511, abs=1e-6)
    assert (found.map, found.maximum_likelihood) == ("well", "ill")
    assert found.bayes_factor("ill", "well") == pytest.approx(98 / 3)
    assert found.decibans("well") == pytest.approx(10 * math.log10(3 / 98))


def test_the_taxi():
    cab = Hypotheses({"blue": 0.15, "green": 0.85}).update({"blue": 0.8, "green": 0.2})
    assert cab.posteriors == pytest.approx({"blue": 12 / 29, "green": 17 / 29})


@pytest.mark.parametrize("rolls", [(2, 6, 6), ([2, 6, 6],)])
@pytest.mark.parametrize("as_model", [dict, Categorical, lambda table: table.get])
def test_the_loaded_die(as_model, rolls):
    fair, loaded = dict.fromkeys(range(1, 7), 1 / 6), dict.fromkeys(range(1, 6), 0.1) | {6: 0.5}
    die = Hypotheses(["fair", "loaded"], {"fair": as_model(fair), "loaded": as_model(loaded)})
    assert die.update(*rolls).likelihoods == pytest.approx({"fair": 1 / 216, "loaded": 0.025})


def test_bayes_optimal_differs_from_map_and_gibbs_draws_by_posterior():
    rivals, says = Hypotheses({"h1": 0.4, "h2": 0.3, "h3": 0.3}), {"h1": "+", "h2": "-", "h3": "-"}
    assert says[rivals.map] == "+" and rivals.bayes_optimal(says) == "-"
    assert rivals.predict(says) == pytest.approx({"+": 0.4, "-": 0.6})
    answers = rivals.gibbs(says, n=10_000, random_state=0)
    assert answers.count("+") / 10_000 == pytest.approx(0.4, abs=0.015)
    assert rivals.gibbs(says, random_state=0) == answers[0]


def test_austen_or_dickens_by_word():
    words = "Mr. Collins was not a sensible man".split()  # noqa: SIM905
    austen = [0.0084, 0.00036, 0.01475, 0.01145, 0.01591, 0.00025, 0.00121]
    dickens = [0.00421, 0.000016, 0.015043, 0.00547, 0.02156, 0.00005, 0.001707]
    rates = {"Austen": austen, "Dickens": dickens}
    author = Hypotheses(list(rates), {a: dict(zip(words, rates[a], strict=True)) for a in rates})
    assert author.given("Collins").decibans("Austen") == pytest.approx(13.52, abs=0.005)
    assert author.given(words).decibans("Austen") == pytest.approx(23.82, abs=0.005)
    assert author.given(words)["Austen"] == pytest.approx(0.995868, abs=1e-6)
    assert author["Austen"] == 0.5


@pytest.mark.parametrize(("prior", "expected"), [(0.5, 0.915444), (0.000999, 0.010711)])
def test_austen_or_dickens_by_sentence(prior, expected):
    author = Hypotheses({"Austen": prior, "Dickens": 1 - prior})
    author.update({"Austen": 2.2507322e-8, "Dickens": 2.078906e-9})
    assert author["Austen"] == pytest.approx(expected, abs=1e-6)


def test_long_runs_of_evidence_do_not_underflow():
    found = patient().update(["+"] * 1000, ["-"] * 898)
    expected = 10 * (1000 * math.log10(98 / 3) + 898 * math.log10(2 / 97))
    assert found.decibans("ill") == pytest.approx(expected)
    assert found["ill"] == pytest.approx(1 / (1 + 124 * 10 ** (-expected / 10)))


def test_the_next_observation_is_predicted_by_all_hypotheses():
    assert patient().predict()["+"] == pytest.approx(0.008 * 0.98 + 0.992 * 0.03)


def test_evidence_against_all_others_weighs_them_by_prior():
    rivals = Hypotheses({"a": 0.5, "b": 0.4, "c": 0.1}).update({"a": 0.6, "b": 0.1, "c": 0.6})
    assert rivals.bayes_factor("a") == pytest.approx(0.6 / (0.8 * 0.1 + 0.2 * 0.6))


def test_densities_and_words_are_likelihoods():
    bells = Hypotheses([0, 2], {mean: Normal(mean=mean, variance=1) for mean in (0, 2)})
    assert bells.update(0)[0] == pytest.approx(1 / (1 + math.exp(-2)))
    texts = Hypotheses(["A", "B"], {"A": Words("a a a b", alpha=1), "B": Words("a b b b", alpha=1)})
    assert texts.update("a a b")["A"] == pytest.approx(2 / 3)


def test_a_failed_update_changes_nothing():
    rivals = Hypotheses(["a", "b"])
    with pytest.raises(DecibanError, match="impossible under every hypothesis"):
        rivals.update({"a": 1, "b": 0}, {"a": 0, "b": 1})
    assert rivals.posteriors == {"a": 0.5, "b": 0.5}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Hypotheses({"a": 0.5, "b": 0.4}), "priors sum to 0.9"),
        (lambda: Hypotheses({"a": -0.5, "b": 1.5}), "prior of 'a' is -0.5"),
        (lambda: Hypotheses({}), "Give a mapping"),
        (lambda: Hypotheses(["a", "a"]), "not distinct"),
        (lambda: Hypotheses(["a"], {"a": {"x": -1}}), "likelihood of 'x' under 'a' is -1"),
        (lambda: Hypotheses(["a"], {"a": 0.5}), r"go to update\(\)"),
        (lambda: Hypotheses(["a"], {"a": lambda x: -x}).update(1), "is -1"),
        (lambda: Hypotheses(["a"]).update("+"), "mapping from each hypothesis"),
        (lambda: patient().update({"ill": -0.1, "well": 1}), "likelihood of 'ill' is -0.1"),
        (lambda: patient().update({"ill": math.nan, "well": 1}), "likelihood of 'ill' is nan"),
        (lambda: patient().update({"ill": 1, "wel": 1}), "unknown hypothesis. Did you mean 'well'"),
        (lambda: patient().update({"ill": 1}), "no likelihood for 'well'"),
        (lambda: patient().update("?"), "impossible under every hypothesis"),
        (lambda: patient()["dead"], "unknown hypothesis"),
        (lambda: patient().decibans("ill", "dead"), "unknown hypothesis"),
        (lambda: Hypotheses({"a": 1, "b": 0}).update({"a": 0, "b": 1}), "impossible"),
        (lambda: Hypotheses(["a"]).decibans("a"), "No rival"),
        (lambda: Hypotheses(["a"]).predict(), "what each hypothesis predicts"),
        (lambda: Hypotheses(["a"]).predict({"a": {"x": 0.5}}), "sum to 0.5"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(DecibanError, match=message):
        mistake()


def test_odds_go_in_and_come_out():
    found = Hypotheses(odds={"a": 1, "b": 3, "c": 4}).update({"a": 0.9, "b": 0.1, "c": 0.15})
    assert found.priors == {"a": 1 / 8, "b": 3 / 8, "c": 4 / 8}
    assert (found.odds("a"), found.odds("a", "b")) == pytest.approx((1, 3))
    for odds, message in ({"a": 0, "b": 0}, "all 0"), (3, "each side"), ({"a": -1, "b": 1}, "0 or"):
        with pytest.raises(DecibanError, match=message):
            Hypotheses(odds=odds)
    with pytest.raises(DecibanError, match="both priors and odds"):
        Hypotheses(["a", "b"], odds={"a": 1, "b": 1})


def test_the_history_holds_only_what_this_object_took_in():
    coin = Hypotheses(["fair", "trick"], {"fair": {"H": 0.5, "T": 0.5}, "trick": {"H": 1}})
    coin.update("H", "H").given("T")
    with pytest.raises(DecibanError):
        coin.update("H", "edge")
    assert [seen for seen, _ in coin.history] == ["H", "H"]
    assert [now["trick"] for _, now in coin.history] == pytest.approx([2 / 3, 4 / 5])
