import datetime as dt
import json
import math
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from deciban import (
    DecibanError,
    DecibanWarning,
    NaiveBayes,
    NaiveBayesRegressor,
    TunedNaiveBayes,
    load,
)
from deciban.drift.class_shares import adapted_priors
from deciban.tables import Notes, Reading, as_source

WORDS = np.array([f"w{i}" for i in range(2000)])
ZIPF = (shares := 1 / np.arange(1, 2001)) / shares.sum()


def table(n, seed, bad=0.3):
    random = np.random.default_rng(seed)
    y = random.random(n) < bad
    return pd.DataFrame(
        {
            "weight": random.normal(70 + 20 * y, 10),
            "balance": random.normal(0, 1, n),
            "plan": random.choice(["free", "pro", "team"], n, p=[0.6, 0.3, 0.1]),
            "zip": [f"z{i}" for i in random.integers(150, size=n)],
            "paid": random.random(n) < 0.4,
            "day": [dt.date(2020 + seed, 1, 1) + dt.timedelta(days=i % 300) for i in range(n)],
            "note": [" ".join(words) for words in random.choice(WORDS, (n, 8), p=ZIPF)],
            "y": np.where(y, "bad", "good"),
        }
    )


@pytest.fixture(scope="module", params=[NaiveBayes, TunedNaiveBayes])
def model(request):
    return request.param(columns={"zip": "category"}).fit(table(1500, 0), "y")


def shifted(model, rows):
    return {found.column: found for found in model.drift(rows) if found.shifted}


@pytest.mark.parametrize("n", [1, 30, 300, 3000])
def test_later_rows_of_the_same_source_raise_no_alarm(model, n):
    found = model.drift(table(n, 1))
    assert [column.column for column in found] == list(model.kinds_)
    assert not found.shifted and "balance" in found._repr_html_()
    assert ("few rows" in " ".join(found.notes)) == (n < 100)


CHANGES = {
    "weight": (lambda x: x * 2.2, "training"),
    "balance": (lambda x: x / 100, "training"),
    "plan": (lambda x: x.replace("team", "Team"), "'Team' is in"),
    "zip": (lambda x: "0" + x, "100% of the values are unknown"),
    "paid": (lambda x: x | (x.index % 2 == 0), "training"),
    "day": (lambda x: x.where(x.index % 4 > 0), "missing in 25% of the rows, against 0%"),
    "note": (lambda x: x.where(x.index % 10 > 0, x + " outage"), "'outage' is in 10% of the rows"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_found_in_its_column_alone(model, name):
    rows, (change, finding) = table(400, 1), CHANGES[name]
    found = shifted(model, rows.assign(**{name: change(rows[name])}))
    assert list(found) == [name] and finding in found[name].finding


def test_the_index_is_the_textbooks_less_what_chance_gives():
    old = {"c": ["a"] * 50_000 + ["b"] * 50_000}
    model = NaiveBayes().fit(old, [0, 1] * 50_000)
    (found,) = model.drift({"c": ["a"] * 20_000 + ["b"] * 80_000})
    assert found.psi == pytest.approx(0.3 * math.log(4), abs=1e-4)
    assert model.drift(old)[0].psi == 0


def test_classes_that_look_alike_keep_their_shares_when_nothing_has_changed():
    random = np.random.default_rng(0)
    y = random.integers(12, size=3300)
    x = y + random.normal(0, 3, 3300)
    found = NaiveBayes().fit({"x": x[:3000]}, y[:3000]).drift({"x": x[3000:]})
    assert found.class_shares == pytest.approx(found.training_shares, abs=0.03)


def test_class_shares_are_estimated_without_labels():
    model = TunedNaiveBayes().fit(table(1500, 0), "y")
    rows = table(3000, 1, bad=0.7)
    found = model.drift(rows.drop(columns=["y"]))
    assert found.class_shares["bad"] == pytest.approx(0.7, abs=0.05)
    assert found.training_shares["bad"] == pytest.approx(0.3, abs=0.03)


def test_batches_add_up_to_the_whole(model, tmp_path):
    rows = table(600, 1).assign(plan="gold")
    rows[:250].to_csv(tmp_path / "1.csv", index=False)
    rows[250:].to_csv(tmp_path / "2.csv", index=False)
    for whole, parts in zip(model.drift(rows), model.drift(str(tmp_path / "*.csv")), strict=True):
        assert (whole.finding, whole.unknown) == (parts.finding, parts.unknown)
        assert whole.psi == pytest.approx(parts.psi)


@pytest.mark.filterwarnings("ignore:Column 'x' takes only")
def test_every_family_is_compared_or_refused(family_case):
    model = NaiveBayes(columns=family_case.columns).fit(family_case.rows(300), "label")
    if family_case.kind == "embedding":
        with pytest.raises(DecibanError, match="keeps no counts"):
            model.drift(family_case.rows())
        return
    assert not model.drift(family_case.rows(300, seed=1)).shifted
    if family_case.kind != "vector":
        (found,) = model.drift(family_case.rows(300, seed=1, missing=0.6))
        assert found.shifted and "missing" in found.finding


def test_forgotten_levels_are_unknown():
    rows = {"c": ["a", "b", "gone"] * 50, "y": [0, 1] * 75}
    model = NaiveBayes().fit(rows, "y").forget({"c": ["gone"] * 50, "y": [0, 1] * 25})
    (found,) = model.drift({"c": ["a", "gone"] * 50})
    assert (found.unknown, found.new, found.surging) == (0.5, ("gone",), ("gone",))


@pytest.mark.parametrize("name", ["textbook", "tuned"])
def test_a_model_of_format_1_needs_nothing_more(name):
    model = load(Path(__file__).parents[1] / "store" / "formats" / "1" / f"{name}.deciban")
    found = model.drift({name: [None] * 200 for name in model.kinds_})
    assert found.shifted and all(column.missing == 1 or column.psi == 0 for column in found)
    json.dumps(found.to_json(), allow_nan=False)


def test_absent_columns_and_rows_are_errors(model):
    with pytest.raises(DecibanError, match="'plan'"):
        model.drift(table(5, 1).drop(columns="plan"))
    with pytest.raises(DecibanError, match="no rows"):
        model.drift(table(5, 1)[:0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weight": lambda x: x.weight * 1000}, "column 'weight' is out of range"),
        ({"plan": lambda x: x.plan.str.upper()}, "column 'plan' is unknown"),
        ({"note": lambda x: x.note.str.replace("w", "v")}, "column 'note' is unknown"),
    ],
)
def test_predicting_warns_of_a_column_that_has_become_strange(model, change, message):
    rows = table(250, 1)
    with pytest.warns(DecibanWarning, match=message):
        model.predict(rows.assign(**change))
    with warnings.catch_warnings(action="error"):
        model.predict(rows)
        model.predict(pd.concat([rows.assign(**change), rows]))


@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
@pytest.mark.parametrize("weight", [1 / 400, 100])
def test_the_scale_of_the_weights_changes_no_finding(estimator, weight):
    old, new = (table(400, seed)[["balance", "zip", "note", "y"]] for seed in (0, 1))
    new["balance"] *= 100
    plain, weighted = (
        estimator(columns={"zip": "category"}).fit(old, "y", weights).drift(new)
        for weights in (None, np.full(400, weight))
    )
    assert [column.shifted for column in weighted] == [True, False, False]
    assert [c.psi for c in weighted] == pytest.approx([c.psi for c in plain], abs=0.01)
    assert any("Training was weighted" in note for note in weighted.notes)


def test_descriptions_are_no_missing_cells():
    descriptions = dict.fromkeys(["bad", "good", *"abcdefgh"], "w1 w2")
    old, new = (table(n, seed)[["balance", "note", "y"]] for n, seed in [(20, 0), (300, 1)])
    found = TunedNaiveBayes(descriptions=descriptions).fit(old, "y").drift(new)
    assert (found[0].missing_in_training, found[0].shifted) == (0, False)


def test_the_training_rows_have_not_shifted_though_many_levels_are_rare():
    rows = {"name": [f"user{n}" if n % 2 else "guest" for n in range(600)]}
    model = NaiveBayes(columns="category").fit(rows, ["a", "a", "b"] * 200)
    assert not model.drift(rows).shifted
    assert model.drift({"name": [f"new{n}" for n in range(600)]}).shifted


def test_adapted_priors_find_the_mix_and_rule_out_no_class():
    model = NaiveBayes().fit(table(1500, 0)[["weight", "y"]], "y").model_

    def adapted(rows):
        return adapted_priors(model, Reading(as_source(rows), model.schema, Notes()), Notes())

    assert adapted(table(3000, 1, bad=0.8))["bad"] == pytest.approx(0.8, abs=0.04)
    assert adapted({"weight": [130.0]})["bad"] == pytest.approx(0.3, abs=0.1)
    assert adapted({"weight": [130.0] * 500})["good"] > 0


@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
def test_a_constant_that_moves_and_a_code_far_past_the_last_have_shifted(estimator):
    random = np.random.default_rng(0)
    old = pd.DataFrame(
        {"fee": 2.5, "code": random.integers(1, 6, 800), "x": random.normal(size=800)}
    )
    model = estimator().fit(old, old.x > 0)
    assert not shifted(model, old)
    assert list(shifted(model, old.assign(fee=250, code=old.code.replace(5, 999)))) == [
        "fee",
        "code",
    ]


def test_a_model_of_amounts_is_compared_too():
    old, new = (table(400, seed)[["weight", "balance", "plan"]] for seed in (0, 1))
    found = NaiveBayesRegressor().fit(old, "weight").drift(new.assign(plan="gold"))
    assert [column.shifted for column in found] == [False, True]
