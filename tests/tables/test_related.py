import csv
import datetime as dt
import io
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deciban import (
    DecibanError,
    NaiveBayes,
    NaiveBayesRegressor,
    TunedNaiveBayes,
    evaluate,
    load,
    read,
)
from deciban.tables.related import summarised_row
from deciban.tables.related_schema import Related

from ..export.engines import DuckDB, postgresql

START = dt.datetime(2024, 1, 1)


def shop(n=150, seed=0, cut_offs=(200,)):
    """Customers and their orders. Keen ones order more, and go on after the cut-off."""
    random = np.random.default_rng(seed)
    keen = random.random(n) < 0.5
    who = np.repeat(np.arange(n), random.poisson(np.where(keen, 9, 2)))
    orders = pd.DataFrame(
        {
            "customer": who,
            "day": START + pd.to_timedelta(random.integers(0, 300, len(who)), "D"),
            "amount": np.where(
                random.random(len(who)) < 0.1, np.nan, random.gamma(2, 20, len(who)).round(2)
            ),
            "channel": random.choice(["web", "shop", "it's"], len(who)),
            "gift": random.random(len(who)) < 0.2,
            "remark": [
                f"the parcel was {'fine' if keen[w] else 'late'} on order {i}"
                for i, w in enumerate(who)
            ],
        }
    )
    customers = pd.concat(
        pd.DataFrame({"customer": range(n), "cutoff": START + dt.timedelta(days), "stays": keen})
        for days in cut_offs
    )
    return customers.reset_index(drop=True), orders


def joined(customers, orders, until="cutoff"):
    return read(customers, related={"orders": Related(orders, "customer", "day", until)})


@pytest.fixture(scope="module")
def model():
    return TunedNaiveBayes().fit(joined(*shop()), "stays")


def test_the_summaries_are_those_of_the_events_before_each_cut_off():
    customers, orders = shop(cut_offs=(100, 200))
    rows = joined(customers, orders).to_arrow().to_pandas()
    assert (rows["orders: count"] == 0).any()
    for _, row in rows.iterrows():
        own = orders[(orders.customer == row.customer) & (orders.day < row.cutoff)]
        age, web = (row.cutoff - own.day).dt.days, own[own.channel == "web"]
        last = own.dropna(subset="amount").sort_values(["day", "amount"]).amount.tail(1)
        expected = {
            "orders: count": len(own),
            "orders: days with any": own.day.nunique(),
            "orders: days since the last": age.min(),
            "orders: days since the first": age.max(),
            "orders: mean days since each": age.mean(),
            "orders: count in the last 30 days": (age <= 30).sum(),
            "orders: sum of amount": own.amount.sum(),
            "orders: sum of amount in the last 90 days": own.amount[age <= 90].sum(),
            "orders: mean amount": own.amount.mean(),
            "orders: least amount": own.amount.min(),
            "orders: greatest amount": own.amount.max(),
            "orders: last amount": last.max(),
            "orders: sum of gift": own.gift.sum(),
            "orders with channel web: count": len(web),
            "orders with channel web: mean amount": web.amount.mean(),
        }
        assert row[list(expected)].to_dict() == pytest.approx(expected, nan_ok=True, abs=1e-6)
        assert set(row["orders: words of remark"].splitlines()) == set(own.remark)


def test_the_key_and_the_cut_off_are_not_learned_and_explanations_read_well(model):
    assert model.kinds_["customer"] == model.kinds_["cutoff"] == "ignore"
    rows = joined(*shop(seed=1))
    assert model.score(rows) > 0.9
    assert "orders: " in str(model.explain(rows.take([3])))


@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from([None, "new", "1e9"]))
def test_events_from_the_cut_off_on_change_no_answer(model, seed, channel):
    customers, orders = shop()
    before = orders[orders.day < customers.cutoff[0]]
    later = shop(seed=seed)[1].assign(channel=channel, amount=1e12, remark="x")
    later["day"] = customers.cutoff[0] + pd.to_timedelta(later.index % 3, "D")
    expected = model.predict_proba(joined(customers, orders))
    changed = joined(customers, pd.concat([later, before]))
    assert (model.predict_proba(changed) == expected).all()
    assert (TunedNaiveBayes().fit(changed, "stays").predict_proba(changed) == expected).all()


def test_the_order_and_the_format_of_the_events_change_nothing(model, tmp_path, monkeypatch):
    customers, orders = shop(seed=2)
    expected = model.predict_proba(joined(customers, orders))
    monkeypatch.setattr("deciban.tables.related._PAIRS_AT_ONCE", 50)
    orders = orders.sample(frac=1, random_state=0)
    orders.to_csv(tmp_path / "a.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    for events in orders, tmp_path / "a.csv":
        assert (model.predict_proba(joined(customers, events)) == expected).all()
    for until in "2024-07-19", dt.date(2024, 7, 19), np.datetime64("2024-07-19"):
        assert (
            model.predict_proba(joined(customers[["customer"]], orders, until)) == expected
        ).all()


def test_a_saved_model_makes_its_own_summaries_of_few_rows(model, tmp_path):
    customers, orders = shop(seed=3)
    model.save(tmp_path / "m")
    expected = model.predict_proba(joined(customers, orders))
    alone = joined(customers[5:6], orders[orders.customer == 5])
    assert load(tmp_path / "m").predict_proba(alone) == pytest.approx(expected[5:6])
    assert model.predict_proba(joined(customers, orders).take([5])) == pytest.approx(expected[5:6])
    stranger = customers[:1].assign(customer=-1)
    found = [model.predict_proba(joined(stranger, events)) for events in (orders, orders[:0])]
    assert (found[0] == found[1]).all() and found[0][0, 1] < 0.5


@pytest.mark.parametrize("spell", [str, float, "{:04d}".format, " {}.0".format])
def test_keys_that_differ_only_in_type_match(model, spell):
    customers, orders = shop()
    other = orders.assign(customer=orders.customer.map(spell))
    assert (
        model.predict(joined(customers, other)) == model.predict(joined(customers, orders))
    ).all()


def test_times_may_be_numbers_and_keys_may_have_other_names():
    visits = {"who": ["a", "a", "b", "a"], "week": [1, 4, 9, 5], "dose": [2.5, 3.5, 1.5, 9.5]}
    related = {"visits": Related(visits, ("id", "who"), "week", "now")}
    rows = read({"id": ["a", "b", None], "now": [5, 9, 9]}, related=related).to_arrow().to_pydict()
    assert rows["visits: count"] == [2, 0, 0]
    assert rows["visits: week since the last"] == [1, None, None]
    assert rows["visits: last dose"] == [3.5, None, None]


def test_a_level_of_few_keys_names_no_column():
    customers, orders = shop(cut_offs=range(200, 208))
    orders.loc[orders.customer == orders.customer.mode()[0], "channel"] = "Ann's van"
    assert not any("Ann" in name for name in joined(customers, orders).names)


def test_mistakes_are_refused_with_their_reasons(model):
    customers, orders = shop()
    cases = {
        "no cut-off": lambda: Related(orders, "customer", "day"),
        "have a time, 'day'": lambda: (
            read(customers, related={"o": Related(orders, "customer")}).names
        ),
        "hardly ever match": lambda: (
            joined(customers, orders.assign(customer="C" + orders.customer.astype(str))).names
        ),
        "no date, no number and no column": lambda: joined(customers, orders, "cutof"),
        "The cut-offs are numbers": lambda: joined(customers, orders, 200).names,
        "Row 1 .* has no cut-off": lambda: joined(
            customers.assign(cutoff=customers.cutoff.shift()), orders
        ),
        "needs the related table 'orders'": lambda: model.predict(customers),
        "no column 'amount'": lambda: model.predict(
            joined(customers, orders.drop(columns="amount"))
        ),
    }
    for message, mistake in cases.items():
        with pytest.raises(DecibanError, match=message):
            mistake()


def test_the_rows_of_one_key_stay_in_one_fold():
    customers, orders = shop(cut_offs=range(300, 308))
    customers["stays"] = np.tile(np.random.default_rng(1).random(150) < 0.5, 8)
    rows = joined(customers, orders)
    assert evaluate(TunedNaiveBayes(), rows, "stays", folds=3).accuracy < 0.62
    assert (
        TunedNaiveBayes().fit(rows, "stays").predict_proba(joined(*shop(seed=5))).max(1).mean()
        < 0.7
    )


def nested(customers, orders):
    records = json.loads(orders.to_json(orient="records", date_format="iso"))
    return [
        {"cutoff": str(row.cutoff), "orders": [r for r in records if r["customer"] == row.customer]}
        for row in customers.itertuples()
    ]


def test_a_row_may_hold_its_events(model):
    customers, orders = shop(40, seed=4)
    expected, rows = model.predict_proba(joined(customers, orders)), nested(customers, orders)
    assert [] in [row["orders"] for row in rows]
    assert model.predict_proba(rows) == pytest.approx(expected)
    assert model.predict_proba(pa.Table.from_pylist(rows)) == pytest.approx(expected)
    for row, (_, p) in zip(rows, expected, strict=True):
        assert model.predict_proba_one(row)[True] == pytest.approx(p)
        flat = summarised_row(row, model.model_.schema.related)
        assert model.predict_proba_one(flat)[True] == pytest.approx(p)
    for row in {"orders": []}, {"cutoff": "2024-01-01"}, rows[0] | {"orders": [1]}:
        with pytest.raises(DecibanError):
            summarised_row(row, model.model_.schema.related)


@pytest.fixture(params=["duckdb", pytest.param("postgresql", marks=pytest.mark.engines)])
def engine(request):
    if request.param == "duckdb":
        yield DuckDB()
    else:
        with postgresql() as found:
            yield found


def test_the_query_joins_as_python_does(engine, model):
    customers, orders = shop(60, seed=6, cut_offs=(100, 200))
    customers.insert(0, "place", range(len(customers)))
    plain = NaiveBayes().fit(joined(*shop()), "stays")
    as_text = orders.assign(
        customer=orders.customer.map("{:03d}".format),
        day=orders.day.dt.strftime("%Y-%m-%dT%H:%M:%S+02:00"),
    )
    for events in orders, as_text:
        for name, frame in ("customers", customers), ("orders", events):
            engine.load(name, pa.Table.from_pandas(frame, preserve_index=False))
        for one in model, plain:
            scored = one.to_sql("customers", engine.dialect)
            query = f'SELECT "p_True" FROM ({scored}) AS q ORDER BY place'
            found = np.ravel(engine.run(query)[1])
            assert found == pytest.approx(
                one.predict_proba(joined(customers, events))[:, 1], abs=1e-6
            )
    with pytest.raises(DecibanError, match="DuckDB or PostgreSQL"):
        model.to_sql("customers", "spark")


def test_the_commands_take_the_same_tables(deciban, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["old", "new"]):
        with closing(sqlite3.connect(f"{name}.db")) as connection:
            for table, frame in zip(["customers", "orders"], shop(seed=seed), strict=True):
                frame = frame.astype(dict.fromkeys(frame.select_dtypes(bool), int))
                frame.to_sql(table, connection, index=False)
                frame.to_csv(f"{name}-{table}.csv", index=False)
    joining = "--related orders --on customer --event-time day --until cutoff"
    ran = deciban(*f"train old.db --table customers -t stays {joining} -o m".split())
    assert "orders: days since the last" in ran.out
    expected = load("m").predict_proba(joined(*shop(seed=1)))[:, 1]
    for data in "new.db --table customers", "new-customers.csv --related new-orders.csv":
        rows = csv.DictReader(io.StringIO(deciban("predict", "m", *data.split()).out))
        assert [float(row["p_1"]) for row in rows] == pytest.approx(expected)
    for command in (
        "explain m",
        "evaluate --model m",
        "drift m",
        "report -o a.html m",
        "update m",
        "forget m",
    ):
        ran = deciban(*command.split(), *data.split())
        assert ran.status == 0, (command, ran.err)
    assert "--related" in deciban("predict", "m", "new-customers.csv").err


def test_one_cut_off_of_training_is_never_used_again(deciban, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    customers, orders = shop()
    customers.assign(stays=customers.stays * 10.0 + customers.customer % 7).to_csv(
        "c.csv", index=False
    )
    orders.to_csv("orders.csv", index=False)
    NaiveBayesRegressor().fit(joined("c.csv", "orders.csv", "2024-06-01"), "stays").save("m")
    command = "predict", "m", "c.csv", "--related", "orders.csv"
    assert "no cut-off" in deciban(*command).err
    assert deciban(*command, "--until", "2025-01-01", "-o", "out.csv").status == 0
    assert len(Path("out.csv").read_text().splitlines()) == 151
