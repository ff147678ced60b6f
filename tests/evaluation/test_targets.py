import numpy as np
import pytest
from sklearn import metrics

from deciban import DecibanWarning, NaiveBayesRegressor, NaiveBayesTagger, evaluate
from tests.targets import GRADES, INPUTS, NOISE, TEST, TRAIN, matrix

X, NEW = TRAIN[["size", "region"]], TEST[["size", "region"]]
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(TEST))


def test_the_measures_of_amounts_are_scikit_learns():
    model = NaiveBayesRegressor().fit(X, TRAIN.cost)
    result, mean = evaluate(model, NEW, TEST.cost, sample_weight=WEIGHTS), model.predict(NEW)
    theirs = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    wanted = [measure(TEST.cost, mean, sample_weight=WEIGHTS) for measure in theirs]
    assert [result.rmse, result.mae, result.r2] == pytest.approx(wanted)
    within = TEST.cost.between(*model.predict_quantiles(NEW, [0.1, 0.9]).T)
    assert result.coverage == pytest.approx(np.average(within, weights=WEIGHTS))
    assert result.baseline.coverage == pytest.approx(0.8, abs=0.05)
    assert (result.kappa, result.baseline.r2) == (None, pytest.approx(0, abs=0.01))


def test_grades_get_a_weighted_kappa():
    model = NaiveBayesRegressor(order=GRADES).fit(X, TRAIN.grade)
    truth, given = TEST.grade.map(GRADES.index) + 1, model.predict(NEW).round()
    wanted = metrics.cohen_kappa_score(truth, given, weights="quadratic")
    assert evaluate(model, NEW, TEST.grade).kappa == pytest.approx(wanted)
    assert evaluate(model, X, TRAIN.grade, folds=2).kappa == pytest.approx(wanted, abs=0.05)


@pytest.mark.parametrize("split", [{}, {"time": np.arange(900)}, {"group": np.arange(900) // 9}])
def test_cross_validation_finds_the_noise(split):
    result = evaluate(NaiveBayesRegressor(pairs=0), X, TRAIN.cost, folds=2, **split)
    assert 0.9 * NOISE < result.rmse < 1.2 * NOISE
    assert result.rows == (600 if "time" in split else 900)


def test_the_measures_of_tags_are_scikit_learns():
    model = NaiveBayesTagger().fit(TRAIN[INPUTS], TRAIN.tags)
    cells = TEST.tags.mask(TEST.index < 5, TEST.tags + "|zeppelin")
    with pytest.warns(DecibanWarning, match="never seen 'zeppelin'"):
        result = evaluate(model, TEST[INPUTS], cells, sample_weight=WEIGHTS)
    both = matrix(cells), np.pad(model.predict(TEST[INPUTS]), [(0, 0), (0, 1)])
    for found, average in [
        (result.micro_f1, "micro"),
        (result.macro_f1, "macro"),
        ([x.f1 for x in result.per_tag.values()], None),
    ]:
        assert found == pytest.approx(
            metrics.f1_score(*both, average=average, sample_weight=WEIGHTS)
        )
    folded = evaluate(NaiveBayesTagger(), TRAIN[INPUTS], matrix(TRAIN.tags), folds=2)
    assert folded.per_tag["large"].f1 == pytest.approx(3 - 5**0.5, abs=0.05)
