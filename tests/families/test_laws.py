"""The laws that every family obeys. They run over the registry, so a new family inherits them."""

import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deciban import DecibanError, DecibanWarning, NaiveBayes, load

seeds = st.integers(0, 2**31)
few = settings(max_examples=3)


@pytest.fixture(autouse=True)
def _only_our_own_warnings():
    """New rows may lie outside a fitted support. Any warning from numpy is a fault."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", DecibanWarning)
        yield


def fit(case, rows, weights=None):
    return NaiveBayes(columns=case.columns).fit(rows, "label", weights)


def take(rows, positions):
    return {name: [cells[i] for i in positions] for name, cells in rows.items()}


def join(first, second):
    return {name: first[name] + second[name] for name in first}


def assert_same(case, found, expected, rows):
    """On the rows that were learned, and on new ones."""
    queries = {"x": rows["x"] + case.rows(20, seed=99)["x"]}
    assert found.classes_.tolist() == expected.classes_.tolist()
    probabilities = expected.predict_proba(queries)
    assert np.isfinite(probabilities).all()
    np.testing.assert_allclose(found.predict_proba(queries), probabilities, rtol=0, atol=1e-9)
    parameters = expected.parameters_["x"]
    assert found.parameters_["x"].keys() == parameters.keys()
    for name, values in found.parameters_["x"].items():
        assert values == pytest.approx(parameters[name], rel=1e-9)


def test_the_case_has_the_kind_and_tells_the_classes_apart(family_case):
    model, fresh = fit(family_case, family_case.rows(300)), family_case.rows(600, seed=1, missing=0)
    assert model.kinds_ == {"x": family_case.kind}
    # A uniform learns only the ends of these overlapping classes.
    assert model.score(fresh, "label") > (0.3 if family_case.family.name == "uniform" else 0.4)


SPLITS = {
    "by class": lambda rows, rng: [ord(label) for label in rows["label"]],
    "a row at a time": lambda rows, rng: range(len(rows["label"])),
    "at random": lambda rows, rng: rng.integers(0, 4, len(rows["label"])),
}


@pytest.mark.parametrize("split", SPLITS)
@settings(max_examples=2)
@given(seed=seeds, n=st.integers(4, 24), weighted=st.booleans())
def test_any_split_merged_in_any_order_equals_one_fit(family_case, split, seed, n, weighted):
    rows, rng = family_case.rows(n, seed), np.random.default_rng(seed)
    weights = rng.uniform(0.1, 3, n) if weighted else np.ones(n)
    whole, homes = fit(family_case, rows, weights), np.array(SPLITS[split](rows, rng))
    shards = [np.flatnonzero(homes == home) for home in np.unique(homes)]
    models = [whole.blank().partial_fit(take(rows, at), sample_weight=weights[at]) for at in shards]
    models += [whole.blank(), whole.blank()]
    while len(models) > 1:
        first, second = (models.pop(rng.integers(len(models))) for _ in range(2))
        models.append(first.merge(second))
    assert_same(family_case, models[0], whole, rows)


def test_large_shards_merge_as_well(family_case):
    """These have more distinct values than any bounded summary keeps."""
    first, second = family_case.rows(700), family_case.rows(700, seed=1)
    whole = fit(family_case, join(first, second))
    merged = whole.blank().partial_fit(first).merge(whole.blank().partial_fit(second))
    assert_same(family_case, merged, whole, second)


@few
@given(seed=seeds)
def test_updating_equals_one_fit_even_between_predictions(family_case, seed):
    rows = family_case.rows(40, seed)
    model = fit(family_case, take(rows, range(2)))
    for start, stop in [(2, 3), (3, 15), (15, 40)]:
        model.predict_proba(rows)
        model.predict_proba_one({"x": rows["x"][0]})
        model.partial_fit(take(rows, range(start, stop)))
    assert_same(family_case, model, fit(family_case, rows), rows)


@few
@given(seed=seeds, n=st.integers(1, 30), weighted=st.booleans(), new_class=st.booleans())
def test_forgetting_undoes_learning_or_is_refused_by_name(
    family_case, seed, n, weighted, new_class
):
    rows, more = family_case.rows(30, seed), family_case.rows(n, seed + 1)
    more["label"][0] = "new" if new_class else "a"
    weights = np.random.default_rng(seed).uniform(0.1, 3, n) if weighted else None
    model = fit(family_case, rows).partial_fit(more, sample_weight=weights)
    expected = pickle.loads(pickle.dumps(model))
    try:
        model.forget(more, sample_weight=weights)
        expected = fit(family_case, rows)
    except DecibanError as refusal:
        assert family_case.family.name == "uniform"
        assert "uniform" in str(refusal) and "'x'" in str(refusal)
    assert_same(family_case, model, expected, join(rows, more))


def test_forgetting_every_row_leaves_a_blank_model(family_case):
    rows, others = family_case.rows(150), family_case.rows(20, seed=1)
    model = fit(family_case, rows).forget(rows).partial_fit(others)
    assert_same(family_case, model, fit(family_case, others), others)


@few
@given(seed=seeds)
def test_weights_equal_repeated_rows(family_case, seed):
    rows = family_case.rows(30, seed)
    weights = np.concatenate([[1, 2, 3], np.random.default_rng(seed).integers(0, 4, 27)])
    weighted, repeated = fit(family_case, rows, weights), take(rows, np.repeat(range(30), weights))
    assert_same(family_case, weighted, weighted.blank().partial_fit(repeated), rows)


@pytest.mark.parametrize("n", [3, 200])
def test_saving_and_pickling_change_nothing(family_case, n, tmp_path):
    rows, more = family_case.rows(n), family_case.rows(10, seed=1)
    model = fit(family_case, rows)
    model.save(tmp_path / "model.deciban")
    for copy in load(tmp_path / "model.deciban"), pickle.loads(pickle.dumps(model)):
        assert copy.get_params() == model.get_params()
        assert_same(family_case, copy, model, rows)
        assert_same(family_case, copy.partial_fit(more), fit(family_case, join(rows, more)), rows)


@few
@given(seed=seeds)
def test_one_row_equals_a_batch(family_case, seed):
    model = fit(family_case, family_case.rows(40, seed))
    cells = [*family_case.rows(12, seed + 1)["x"], None]
    singly = [list(model.predict_proba_one({"x": cell}).values()) for cell in cells]
    np.testing.assert_allclose(singly, model.predict_proba({"x": cells}), rtol=0, atol=1e-12)


def prior_of(model):
    shares = model.class_count_ if model.columns["x"].is_distribution else np.ones(3)
    return shares / shares.sum()


def test_a_missing_cell_gives_no_evidence(family_case):
    model = fit(family_case, family_case.rows())
    if (family_case.family.name, family_case.kind) == ("bernoulli", "vector"):
        zeros = model.predict_proba({"x": [[0] * 5]})
        np.testing.assert_array_equal(model.predict_proba({"x": [None]}), zeros)
    else:
        np.testing.assert_allclose(model.predict_proba({"x": [None]})[0], prior_of(model))


def test_a_constant_column_gives_no_evidence(family_case):
    rows = family_case.rows(25)
    model = fit(family_case, rows | {"x": rows["x"][:1] * 25})
    found = model.predict_proba(rows)
    if family_case.kind in ("text", "address", "vector") and family_case.family.name != "dirichlet":
        # Smoothing weighs more in a small class, as it does in every textbook.
        assert np.isfinite(found).all()
    else:
        np.testing.assert_allclose(found, np.tile(prior_of(model), (25, 1)))


@pytest.mark.parametrize("poor", ["a", "abc"], ids=["one class", "every class"])
@pytest.mark.parametrize("lack", ["spread", "values"])
def test_a_class_without_spread_or_values_is_still_possible(family_case, poor, lack):
    rows = family_case.rows(45, missing=0)
    model = fit(family_case, rows).blank()
    own = dict(zip("abc", rows["x"] if lack == "spread" else [None] * 3, strict=False))
    cells = [own[c] if c in poor else x for x, c in zip(rows["x"], rows["label"], strict=True)]
    model.partial_fit(rows | {"x": cells})
    found = model.predict_proba(rows)
    assert np.isfinite(found).all()
    # A missing vector is one of zeros, and to a Bernoulli those are values.
    if (family_case.family.name, family_case.kind, lack) != ("bernoulli", "vector", "values"):
        assert found[0, 0] > 0.01
    assert all(np.isfinite(list(p.values())).all() for p in model.parameters_["x"].values())
