import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from deciban import DecibanError, DecibanWarning, NaiveBayes, NaiveBayesRegressor, NaiveBayesTagger
from deciban.evaluation import compare
from tests.targets import TEST, TRAIN


def table(n, seed):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=n)
    return pd.DataFrame(
        {name: random.normal(y) for name in "ab"} | {"y": np.array(["no", "yes"])[y]}
    )


OLD, NEW = table(400, 0), table(500, 1)
ONE, BOTH = NaiveBayes().fit(OLD[["a", "y"]], "y"), NaiveBayes().fit(OLD, "y")


def test_the_difference_is_that_of_a_paired_t_test_on_the_rows_that_neither_learned():
    found = compare(ONE, BOTH, pd.concat([OLD, NEW]))
    old, new = (
        -np.log(x.predict_proba(NEW)[range(500), 1 * (NEW.y == "yes")]) for x in (ONE, BOTH)
    )
    assert found.difference == pytest.approx((new - old).mean()) and found.n_learned == 400
    assert found.interval == pytest.approx(tuple(ttest_rel(new, old).confidence_interval()))
    reverse = compare(BOTH, ONE, NEW)
    assert found.better and reverse.verdict == "worse" and not reverse.better
    changed = np.flatnonzero(ONE.predict(NEW) != BOTH.predict(NEW))
    assert sorted(change.row - 400 for change in found.changes) == changed.tolist()
    gain = BOTH.score(NEW[NEW.y == "no"]) - ONE.score(NEW[NEW.y == "no"])
    assert found.per_class["no"].difference == pytest.approx(gain)
    json.dumps(found.to_json(), allow_nan=False)


def test_an_equal_model_is_seldom_called_better():
    twin = NaiveBayes().fit(OLD[["a", "y"]].rename(columns={"a": "b"}), "y")
    assert sum(compare(ONE, twin, table(200, seed)).better for seed in range(1, 61)) <= 3
    assert not compare(ONE, ONE, NEW).better


def test_unfitted_models_share_their_folds():
    found = compare(NaiveBayes(columns={"b": "ignore"}), NaiveBayes(), NEW, "y", folds=3)
    assert found.better and (found.current.folds == found.challenger.folds).all()


def test_copies_do_not_narrow_the_interval():
    once, thrice = (compare(ONE, BOTH, pd.concat([NEW] * n)).interval for n in (1, 3))
    assert thrice == pytest.approx(once)


def test_a_class_that_one_model_lacks_counts_against_it():
    def more(seed):
        return table(60, seed).assign(y="maybe", a=lambda rows: rows.a + 9)

    wider = NaiveBayes().fit(pd.concat([OLD, more(2)]), "y")
    with pytest.warns(DecibanWarning, match="never seen the class 'maybe'"):
        found = compare(BOTH, wider, pd.concat([NEW, more(3)]))
    assert found.better and found.per_class["maybe"].difference == 1


@pytest.mark.parametrize(("sort", "y"), [(NaiveBayesTagger, "tags"), (NaiveBayesRegressor, "cost")])
def test_tags_and_amounts_are_compared_too(sort, y):
    poor, good = (sort().fit(TRAIN[[*x, y]], y) for x in (["region"], ["size", "region"]))
    found = compare(poor, good, TEST)
    assert found.better and "<table" in found._repr_html_() + found.current._repr_html_()
    json.dumps(found.to_json(), allow_nan=False)


def test_mistakes_are_named():
    for models, rows, message in [
        ((ONE, BOTH), OLD, "Every row of the data was learned"),
        ((ONE, BOTH), NEW[["a", "y"]], "'b'"),
        ((ONE, NaiveBayes()), NEW, "Only one of the models is fitted"),
        ((ONE, NaiveBayesTagger()), NEW, "a class and the other tags"),
        (("old.deciban", BOTH), NEW, "takes a model first"),
    ]:
        with pytest.raises(DecibanError, match=message):
            compare(*models, rows)
