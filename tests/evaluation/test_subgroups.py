import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics as peer

from deciban import DecibanError, NaiveBayes, NaiveBayesRegressor, NaiveBayesTagger, evaluate
from deciban.evaluation.subgroups import weak_subgroups
from tests.targets import INPUTS, TEST, TRAIN


def people(n, seed, young_signal=0.0):
    """The score tells who is ill, but among the young only as far as `young_signal`."""
    random = np.random.default_rng(seed)
    age, ill = random.integers(20, 90, n), random.random(n) < 0.3
    score = random.normal(ill * np.where(age < 40, young_signal, 2.5))
    region = random.choice(["north", "south", None], n, p=[0.5, 0.4, 0.1])
    return pd.DataFrame({"score": score, "age": age, "region": region, "ill": ill})


MODEL = NaiveBayes().fit(people(2000, 0)[["score", "ill"]], "ill")


def test_each_level_has_the_measures_of_its_own_rows():
    rows = people(900, 1)
    result = evaluate(MODEL, rows, by="region")
    assert list(result.groups) == ["north", "south", None]
    recalls = {}
    for level, own in rows.groupby(rows.region.fillna("")):
        found, p = result.groups[level or None], MODEL.predict_proba(own)[:, 1]
        recalls[level or None] = peer.recall_score(own.ill, p > 0.5)
        assert (found.accuracy, found.precision, found.log_loss, found.roc_auc) == pytest.approx(
            (
                peer.accuracy_score(own.ill, p > 0.5),
                peer.precision_score(own.ill, p > 0.5),
                peer.log_loss(own.ill, p),
                peer.roc_auc_score(own.ill, p),
            )
        )
        wilson = binomtest(sum(own.ill & (p > 0.5)), own.ill.sum()).proportion_ci(method="wilson")
        assert found.intervals["recall"] == pytest.approx(wilson)
    gap = result.gaps["recall"]
    assert gap.size == pytest.approx(np.ptp([*recalls.values()]))
    assert gap.lowest == min(recalls, key=recalls.get)
    assert json.loads(json.dumps(result.to_json(), allow_nan=False))["groups"]["(missing)"]["rows"]


def test_the_intervals_of_other_measures_hold_the_truth():
    truth = evaluate(MODEL, people(60_000, 1))
    found = [evaluate(MODEL, people(300, seed)).intervals for seed in range(2, 42)]
    for key in ("log_loss", "roc_auc", "balanced_accuracy"):
        assert np.mean([x[key][0] < getattr(truth, key) < x[key][1] for x in found]) >= 0.85
        assert np.mean([x[key][1] - x[key][0] for x in found]) < 0.2


def test_a_number_is_cut_into_bands_and_a_threshold_is_shown_for_each():
    rows = people(3000, 1)
    result = evaluate(MODEL, rows.drop(columns="age"), by=rows.age)
    (first, *_), cut = result.groups, result.threshold(recall=0.7)
    young = rows[rows.ill & (rows.age < int(first.removeprefix("under ")))]
    found = MODEL.predict_proba(young)[:, 1] >= cut.min_confidence
    assert cut.groups[first].recall == pytest.approx(found.mean()) and found.mean() < 0.3
    assert cut.gaps["recall"].lowest == first and len(cut.groups) == 4


def test_tags_and_amounts_have_subgroups_and_periods_too():
    for estimator, y in [(NaiveBayesTagger, "tags"), (NaiveBayesRegressor, "cost")]:
        model = estimator().fit(TRAIN[["size", "region", y]], y)
        result = evaluate(model, TEST[[*INPUTS, y]], by="region", time=np.arange(len(TEST)))
        level, found = next(iter(result.groups.items()))
        alone = evaluate(model, TEST[TEST.region == level])
        assert all(getattr(found, key) == getattr(alone, key) for key in result.measures)
        assert len(result.periods) == 5 and len(result.tables()) == 5
        json.dumps(result.to_json(), allow_nan=False)


def test_only_subgroups_that_do_clearly_worse_are_named():
    def named(rows):
        return weak_subgroups(evaluate(MODEL, rows), rows[["age", "region", "ill"]], ["ill"])

    worst = named(people(1500, 1))[0]
    assert worst.startswith("Where age is under 3") and "of the True rows are found" in worst
    assert sum(bool(named(people(600, seed, 2.5))) for seed in range(2, 42)) <= 2


@pytest.mark.parametrize(
    ("by", "message"),
    [("regoin", "Did you mean 'region'"), ([1, 2], "by has 2 values"), ("name", "300 levels")],
)
def test_mistakes_are_named(by, message):
    with pytest.raises(DecibanError, match=message):
        evaluate(MODEL, people(300, 1).assign(name=[f"n{i}" for i in range(300)]), by=by)
