import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import r2_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import deciban
from deciban import DecibanError, DecibanWarning, NaiveBayesRegressor, TunedNaiveBayes
from tests.targets import GRADES, NOISE, TEST, TRAIN

X, NEW = TRAIN[["size", "region"]], TEST[["size", "region"]]


@pytest.fixture(scope="module")
def model():
    return NaiveBayesRegressor().fit(X, TRAIN.cost)


@parametrize_with_checks([NaiveBayesRegressor()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_distribution_follows_the_law_of_the_data(model):
    assert np.abs(model.predict(NEW) - TEST.expected).mean() < 0.25 * NOISE
    found = model.predict_quantiles(NEW, [0.1, 0.5, 0.9])
    wanted = TEST.expected.to_numpy()[:, None] + stats.norm.ppf([0.1, 0.5, 0.9], scale=NOISE)
    assert np.abs(found - wanted).mean() < 0.3 * NOISE
    assert 0.77 < TEST.cost.between(found[:, 0], found[:, 2]).mean() < 0.85
    above = stats.norm.sf(50, TEST.expected, NOISE)
    assert np.abs(model.predict_above(NEW, 50) - above).mean() < 0.03
    assert model.score(NEW, TEST.cost) == pytest.approx(r2_score(TEST.cost, model.predict(NEW)))


def test_quantiles_and_exceeding_are_inverses(model):
    for share in (0.03, 0.5, 0.8):
        amount = model.predict_quantiles(NEW[:1], share).item()
        assert model.predict_above(NEW[:1], amount) == pytest.approx(1 - share)
    assert model.predict_above(NEW[:2], 1e9).tolist() == [0, 0]
    assert model.predict_quantiles(NEW[:0], [0.1, 0.9]).shape == (0, 2)


def test_an_explanation_adds_up_to_the_prediction(model):
    row = {"size": [9.0], "region": ["north"]}
    why = model.explain(row)
    effects = {item.column: item.decibans for item in why.evidence}
    assert why.prior + sum(effects.values()) == pytest.approx(model.predict(row)[0])
    assert why.total == pytest.approx(model.predict(row)[0])
    assert effects["size"] == pytest.approx(4 * 4, abs=3)
    assert effects["region"] == pytest.approx(-7.5, abs=3)
    lines = model.explain_rows(NEW[:50], most=1).to_pandas()
    assert np.allclose(lines.groupby("row").effect.sum(), model.predict(NEW[:50]))


@pytest.mark.parametrize("unit", [1, 1e-4])
def test_the_largest_move_has_the_longest_bar(unit):
    model = NaiveBayesRegressor().fit(X, (TRAIN.cost + 1000) * unit)
    _, start, largest, *_ = repr(model.explain({"size": [9.0], "region": ["north"]})).splitlines()
    assert "█" not in start and largest.endswith("│" + "█" * 12)


def test_few_values_stay_as_they_are():
    stars = np.digitize(TRAIN.cost, [30, 40, 50, 60]) + 1
    model = NaiveBayesRegressor().fit(X, stars)
    assert model.classes_.tolist() == [1, 2, 3, 4, 5]
    assert set(model.predict_quantiles(NEW, [0.1, 0.9]).ravel()) == {1, 2, 3, 4, 5}
    assert np.allclose(model.predict_above(NEW, 3), model.predict_distribution(NEW)[:, 3:].sum(1))
    with pytest.raises(DecibanError, match="took them as grades"):
        model.partial_fit(X, TRAIN.cost)


def test_a_value_that_many_rows_share_gets_a_step():
    paid = np.where(TRAIN["size"] < 5, 0, TRAIN.cost)
    model = NaiveBayesRegressor().fit(X, paid)
    small = {"size": [1.0], "region": ["north"]}
    assert model.predict_quantiles(small, [0.1, 0.9]).tolist() == [[0, 0]]
    assert model.predict_above(small, 0) < 0.05


def test_named_grades():
    model = NaiveBayesRegressor(order=GRADES).fit(X, TRAIN.grade)
    rows = {"size": [0.0, 10.0], "region": ["north", "south"]}
    assert model.predict_quantiles(rows, 0.5).tolist() == [["low"], ["high"]]
    assert model.predict(rows) == pytest.approx([1, 3], abs=0.05)
    assert model.predict_above(rows, "medium") == pytest.approx([0, 1], abs=0.05)
    ordered = pd.Series(pd.Categorical(TRAIN.grade, GRADES, ordered=True))
    assert np.allclose(NaiveBayesRegressor().fit(X, ordered).predict(NEW), model.predict(NEW))
    with pytest.raises(DecibanError, match="'hihg' in y is not in the order"):
        model.partial_fit(X[:1], ["hihg"])
    with pytest.raises(DecibanError, match="--order"):
        NaiveBayesRegressor().fit(X, TRAIN.grade)


def test_it_merges_forgets_saves_and_retunes(model, tmp_path):
    answers = model.predict(NEW)
    first, second = (
        model.blank().partial_fit(X[part], TRAIN.cost[part]) for part in np.s_[:400, 400:]
    )
    assert np.abs(first.merge(second).predict(NEW) - answers).mean() < 0.1 * answers.std()
    more = model.snapshot().partial_fit(NEW[:200], 100 - TEST.cost[:200])
    assert np.abs(more.predict(NEW) - answers).max() > 0.5
    more.forget(NEW[:200], 100 - TEST.cost[:200])
    assert np.abs(more.predict(NEW) - answers).mean() < 0.1 * answers.std()
    model.save(tmp_path / "model")
    assert (deciban.load(tmp_path / "model").predict(NEW) == answers).all()
    assert np.allclose(model.snapshot().retune(X, TRAIN.cost).predict(NEW), answers)
    with pytest.raises(DecibanError, match="tuned apart"):
        model.merge(NaiveBayesRegressor().fit(NEW[:100], TEST.cost[:100]))
    with pytest.warns(DecibanWarning, match="far outside"):
        model.snapshot().partial_fit(X[:1], [1e6])


def test_a_file_with_decimal_commas_and_gaps(model, tmp_path):
    rows = pd.concat([X.assign(cost=TRAIN.cost), NEW[:3]])
    rows.to_csv(tmp_path / "rows.csv", sep=";", decimal=",", index=False)
    with pytest.warns(DecibanWarning, match="3 rows without a label"):
        found = NaiveBayesRegressor().fit(tmp_path / "rows.csv", "cost")
    assert np.allclose(found.predict(NEW), model.predict(NEW))


def test_what_needs_classes_is_refused_by_name(model):
    assert not hasattr(model, "predict_proba")
    with pytest.raises(DecibanError, match="A scorecard is for a model of classes"):
        model.scorecard()
    with pytest.raises(DecibanError, match="shares from 0 to 1"):
        model.predict_quantiles(NEW, [10, 90])
    with pytest.raises(DecibanError, match="--target-kind amount"):
        TunedNaiveBayes().fit(X, TRAIN.cost)
