"""The textbook model as a joint distribution."""

import numpy as np
import pytest
from scipy import sparse, special, stats
from sklearn import naive_bayes

from deciban import DecibanError, NaiveBayes

# Quinlan (1986), "Induction of decision trees", table 1.
TENNIS = {
    "outlook": "sunny sunny overcast rain rain rain overcast sunny sunny rain sunny overcast "
    "overcast rain",
    "temperature": "hot hot hot mild cool cool cool mild cool mild mild mild hot mild",
    "humidity": "high high high high normal normal normal high normal normal normal high normal "
    "high",
    "wind": "weak strong weak weak weak strong strong weak weak weak strong strong weak strong",
    "play": "no no yes yes yes no yes no yes yes yes yes yes no",
}


def test_play_tennis():
    model = NaiveBayes(alpha=0).fit({name: s.split() for name, s in TENNIS.items()}, "play")
    day = {"outlook": "sunny", "temperature": "cool", "humidity": "high", "wind": "strong"}
    found = np.exp(model.predict_joint_log_proba([day]))[0]
    np.testing.assert_allclose(found, [0.020571, 0.005291], atol=1e-6)


def test_the_voter_is_the_prior_once_times_six_likelihoods():
    voters = {
        "age": [20, 30, 40, 50, 70],
        "town": [10, 50, 90, 1, 5],
        "follows_a": [True, True, False, False, False],
        "follows_b": [False, False, False, True, False],
        "profile": ["union teacher", "teacher", "union", "farmer", "farmer teacher"],
        "tweets": ["tax schools", "schools", "schools", "tax tax", "tax"],
    }
    model = NaiveBayes(columns={"profile": "text", "tweets": "text"}).fit(voters, list("LLLRR"))
    voter = dict(zip(voters, [45, 6, True, False, "teacher", "tax tax schools"], strict=True))
    left = stats.norm(30, (200 / 3) ** 0.5).pdf(45) * stats.norm(50, (3200 / 3) ** 0.5).pdf(6)
    left *= 3 / 5 * 4 / 5 * 3 / 7 * (2 / 6) ** 2 * 4 / 6
    right = stats.norm(60, 10).pdf(45) * stats.norm(3, 2).pdf(6)
    right *= 1 / 4 * 2 / 4 * 2 / 6 * (4 / 5) ** 2 * 1 / 5
    found = np.exp(model.predict_joint_log_proba([voter]))[0]
    np.testing.assert_allclose(found, [3 / 5 * left, 2 / 5 * right])


@pytest.mark.parametrize(
    ("family", "peer", "layout"),
    [
        ("normal", naive_bayes.GaussianNB(var_smoothing=0), np.array),
        ("multinomial", naive_bayes.MultinomialNB(), sparse.csr_array),
        ("bernoulli", naive_bayes.BernoulliNB(), sparse.csr_array),
    ],
)
def test_joint_probabilities_equal_those_of_scikit_learn(family, peer, layout):
    rng = np.random.default_rng(0)
    X, y = layout(rng.poisson(1, (60, 4))), rng.integers(0, 3, 60)
    found = NaiveBayes(columns=family).fit(X, y).predict_joint_log_proba(X)
    np.testing.assert_allclose(found, peer.fit(X, y).predict_joint_log_proba(X))


def test_a_column_that_tells_nothing_still_has_a_likelihood():
    model = NaiveBayes(columns="poisson", priors={"a": 0.9, "b": 0.1}).fit(
        {"x": [2, 2]}, ["a", "b"]
    )
    expected = np.outer([stats.poisson(2).pmf(5), 1], [0.9, 0.1])
    np.testing.assert_allclose(np.exp(model.predict_joint_log_proba({"x": [5, None]})), expected)


@pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")
def test_samples_come_from_the_joint_distribution(family_case):
    rows = family_case.rows(200)
    model = NaiveBayes(columns=family_case.columns).fit(rows, "label")
    if not family_case.family.is_distribution:
        for use in (model.sample, lambda: model.predict_joint_log_proba(rows)):
            with pytest.raises(DecibanError, match=r"'x': The complement .* no distribution"):
                use()
        return
    X, y = model.sample(3000, random_state=0)
    np.testing.assert_array_equal(X["x"], model.sample(3000, random_state=0)[0]["x"])
    found = model.predict_proba(X)
    np.testing.assert_allclose(special.softmax(model.predict_joint_log_proba(X), axis=1), found)
    # On its own samples, a model is right as often as it expects to be.
    assert model.score(X, y) == pytest.approx(found.max(axis=1).mean(), abs=0.03)
    shares = [np.mean(y == label) for label in model.classes_]
    np.testing.assert_allclose(shares, model.class_count_ / 200, atol=0.03)


@pytest.mark.parametrize("cells", ["constant", "missing"])
def test_a_column_without_variety_can_be_sampled(family_case, cells):
    rows = family_case.rows(6)
    model = NaiveBayes(columns=family_case.columns).fit(rows, "label").blank()
    model.partial_fit(rows | {"x": [rows["x"][0] if cells == "constant" else None] * 6})
    if not family_case.family.is_distribution:
        with pytest.raises(DecibanError, match="no distribution"):
            model.sample()
        return
    X, _ = model.sample(5, random_state=0)
    assert np.isfinite(model.predict_joint_log_proba(X)).all()


def test_samples_follow_the_priors_or_one_label(tickets):
    priors = {"account": 0, "billing": 0, "sales": 1, "technical": 0}
    model = NaiveBayes(priors=priors).fit(tickets, "team")
    X, y = model.sample(20, random_state=0)
    assert list(X) == model.feature_names_in_.tolist() and set(y) == {"sales"}
    assert model.predict(X).tolist() == ["sales"] * 20
    assert set(model.sample(5, label="billing")[1]) == {"billing"}
    with pytest.raises(DecibanError, match="unknown class"):
        model.sample(5, label="legal")


@pytest.mark.parametrize(
    ("X", "columns", "sort"),
    [
        (np.arange(8.0).reshape(4, 2), None, np.ndarray),
        (np.arange(8).reshape(4, 2), {0: "category"}, np.ndarray),
        (sparse.csr_array(np.eye(4)), None, np.ndarray),
        (sparse.csr_array(np.eye(4, 5000)), None, sparse.csr_array),
        (sparse.csr_array(np.eye(4, 5000)), "bernoulli", sparse.csr_array),
        (["a b", "b c", "c d", "d a"], None, dict),
        ({"p": [0.1, 0.2, 0.6, 0.7], "q": [0.9, 0.8, 0.4, 0.3]}, "dirichlet", dict),
    ],
)
def test_a_sample_has_a_layout_that_the_model_reads(X, columns, sort):
    model = NaiveBayes(columns=columns).fit(X, [0, 0, 1, 1])
    drawn, y = model.sample(7, random_state=0)
    assert isinstance(drawn, sort)
    assert model.partial_fit(drawn, y).class_count_.sum() == 11


def test_overlapping_ngrams_cannot_be_sampled():
    with pytest.raises(DecibanError, match="ngrams=1"):
        NaiveBayes(ngrams=2).fit(["a b", "b c"], [0, 1]).sample()
