"""Gaps, amounts beyond training, codes, and the guards that classes, tags and amounts share."""

import numpy as np
import pytest

from deciban import DecibanError, NaiveBayesRegressor, NaiveBayesTagger, TunedNaiveBayes
from deciban.counts import LevelsOf

pytestmark = pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")

TUNED = [TunedNaiveBayes, NaiveBayesTagger, NaiveBayesRegressor]


def correlated(n, seed):
    """The class shows in the differences of columns that move together."""
    random = np.random.default_rng(seed)
    labels, size = random.integers(2, size=n), random.normal(0, 3, n)
    return {f"x{i}": size + (-1) ** i * labels + random.normal(0, 0.5, n) for i in range(8)}, labels


def log_loss(model, rows, labels):
    return -np.log(model.predict_proba(rows)[np.arange(len(labels)), labels]).mean()


def target(sort, labels):
    if sort is NaiveBayesTagger:
        return [["a", "b"] if label else ["b"] * (at % 3 == 0) for at, label in enumerate(labels)]
    return labels + np.arange(len(labels)) % 31 / 31 if sort is NaiveBayesRegressor else labels


def answers(model, rows):
    return (
        model.predict_distribution
        if isinstance(model, NaiveBayesRegressor)
        else model.predict_proba
    )(rows)


def test_columns_that_cancel_each_other_may_be_blank():
    (rows, labels), (new, truth) = correlated(2000, 0), correlated(2000, 1)
    model, losses = TunedNaiveBayes().fit(rows, labels), [np.log(2) + 0.02]
    order = np.random.default_rng(0).random((8, 2000)).argsort(axis=0)
    for n_known in (1, 4, 7, 8):
        cells = {
            x: np.where(at < n_known, new[x], np.nan) for x, at in zip(new, order, strict=True)
        }
        losses.append(log_loss(model, cells, truth))
    assert losses == sorted(losses, reverse=True)


@pytest.mark.parametrize("sort", TUNED)
def test_a_row_of_which_nothing_is_known_gets_the_prior(sort):
    rows, labels = correlated(600, 0)
    rows |= {"note": [f"it is w{x}" for x in labels], "kind": [None if x else "k" for x in labels]}
    model = sort(columns={"note": "text"}).fit(rows, target(sort, labels))
    empty = dict.fromkeys(rows)
    found = answers(model, [empty, empty | {"note": "zzz"}])
    assert found == pytest.approx(np.tile(model.class_count_ / 600, (2, 1)), abs=1e-9)


def test_one_known_cell_gives_its_own_rate_and_one_row_equals_a_batch():
    random, n = np.random.default_rng(0), 4000
    is_monthly = random.random(n) < 0.5
    rows = {
        "contract": np.where(is_monthly, "monthly", "yearly"),
        "months": random.normal(40 - 25 * is_monthly, 8),
    }
    rows |= {f"extra{i}": random.choice(["a", "b"], n) for i in range(4)}
    labels = random.random(n) < np.where(is_monthly, 0.45, 0.08)
    rows["total"] = np.where((np.arange(n) < 12) & ~labels, np.nan, rows["months"] * 50)
    model, row = TunedNaiveBayes().fit(rows, labels), dict.fromkeys(rows) | {"contract": "monthly"}
    assert model.predict_proba_one(row)[True] == pytest.approx(0.45, abs=0.08)
    some = [row, row | {"months": 3.0, "extra0": "a", "extra1": "b"}]
    assert [[*model.predict_proba_one(x).values()] for x in some] == pytest.approx(
        model.predict_proba(some), abs=1e-12
    )


def test_a_usual_gap_is_evidence_unless_the_cell_is_unknown():
    random = np.random.default_rng(0)
    labels = random.random(1000) < 0.2
    rows = {
        "income": np.where(labels, np.nan, random.normal(size=1000)),
        **{x: random.normal(size=1000) for x in "abc"},
    }
    model, row = TunedNaiveBayes().fit(rows, labels), {"income": None, "a": 0.0, "b": 0.0, "c": 0.0}
    assert model.predict_proba_one(row)[True] > 0.95
    assert model._scorer.unknown(["income"]).probabilities_one(row)[True] == pytest.approx(
        0.2, abs=0.07
    )


def test_an_amount_follows_its_trend_with_a_widening_interval():
    random = np.random.default_rng(0)
    area = random.uniform(20, 120, 500)
    model = NaiveBayesRegressor().fit({"area": area}, 10 * area + random.normal(0, 30, 500))
    new = {"area": [100, 200, 300]}
    low, high = model.predict_quantiles(new, [0.1, 0.9]).T
    assert model.predict(new) == pytest.approx([1000, 2000, 3000], rel=0.06)
    assert (
        (low < [1000, 2000, 3000]).all()
        and (high > [1000, 2000, 3000]).all()
        and (np.diff(high - low) > 0).all()
    )
    assert model.predict_above(new, high[2])[2] == pytest.approx(0.1, abs=0.01)
    more = {"area": np.linspace(130, 200, 80)}
    assert model.partial_fit(more, 10 * more["area"]).predict(new) == pytest.approx(
        [1000, 2000, 3000], rel=0.06
    )


def test_noise_has_no_trend():
    random = np.random.default_rng(0)
    model = NaiveBayesRegressor().fit(random.normal(size=(500, 5)), random.normal(size=500))
    assert abs(model.predict([[1000.0] * 5])[0]) < 1


def test_one_wild_amount_moves_no_other_answer():
    random = np.random.default_rng(0)
    units = random.integers(1, 100, 120)
    revenue = 10.0 * units + random.normal(0, 15, 120)
    clean = NaiveBayesRegressor().fit({"units": units}, revenue).predict({"units": [10, 50, 98]})
    wild = NaiveBayesRegressor().fit({"units": [*units, 50]}, [*revenue, 1e6])
    assert wild.predict({"units": [10, 50, 98]}) == pytest.approx(clean, abs=40)


@pytest.mark.parametrize(("code", "declared"), [(-7, None), (999, None), (30, [30])])
def test_a_code_in_a_monotone_column_keeps_its_own_score(code, declared):
    random = np.random.default_rng(0)
    months = np.where(random.random(3000) < 0.3, code, random.integers(0, 60, 3000))
    rate = np.where(months == code, 0.1 if code == 999 else 0.9, 0.2 + months / 100)
    model = TunedNaiveBayes(
        monotone={"months": True}, special_codes=declared and {"months": declared}
    )
    model.fit({"months": months}, random.random(3000) < rate)
    p = model.predict_proba({"months": [code, *(x for x in range(60) if x != code)]})[:, 1]
    assert p[0] == pytest.approx(rate[months == code][0], abs=0.05) and np.diff(p[1:]).min() >= 0


def test_codes_are_for_monotone_columns():
    with pytest.raises(DecibanError, match="monotone column to its codes"):
        TunedNaiveBayes(special_codes={"x0": [1]}).fit(*correlated(100, 0))


@pytest.mark.parametrize("sort", TUNED)
def test_the_order_of_the_columns_changes_nothing(sort):
    rows, labels = correlated(300, 0)
    rows |= {
        "kind": [f"k{round(x)}" for x in rows["x0"]],
        "note": [f"it is w{round(x)}" for x in rows["x1"]],
    }
    one, other = (
        sort().fit(table, target(sort, labels)) for table in (rows, dict(reversed(rows.items())))
    )
    assert answers(one, rows) == pytest.approx(answers(other, rows), abs=1e-9)


@pytest.mark.parametrize("sort", TUNED)
@pytest.mark.parametrize("prefixes", [[""] * 3, ["", "fwd from the desk: ", "re: see below "]])
def test_repeated_and_forwarded_rows_teach_no_confidence(sort, prefixes):
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{word}x" for word in row) for row in random.integers(3000, size=(600, 20))]
    labels = list(target(sort, random.integers(2, size=300)))
    model = sort().fit([prefix + text for prefix in prefixes for text in texts[:300]], labels * 3)
    once, prior = sort().fit(texts[:300], labels), model.class_count_ / 900
    found, by_chance = (np.abs(answers(m, texts[300:]) - prior).mean() for m in (model, once))
    assert found < by_chance + 0.01 < 0.1


@pytest.mark.parametrize("sort", TUNED)
@pytest.mark.parametrize("weights", [None, [9] * 100])
def test_holders_are_the_rows_as_they_were_given(sort, weights):
    model = sort().fit({"c": ["x"] * 98 + ["y"] * 2}, target(sort, np.arange(100) % 2), weights)
    tally = model.model_.counts[LevelsOf("c")]
    assert tally.holders.sums(tally.vocabulary.word_ids(["x", "y"])).tolist() == [98, 2]
