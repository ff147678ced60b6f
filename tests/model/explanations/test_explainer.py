import datetime as dt
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from deciban import DecibanError, DecibanWarning, NaiveBayes, NaiveBayesRegressor, TunedNaiveBayes
from deciban.families import Multinomial

DOUBLE = 10 * math.log10(2)


def decibans(ratio):
    return 10 * math.log10(ratio)


def texts(*cells, family="text", **options):
    rows = {"t": list(cells), "y": list("ABC")[: len(cells)]}
    return NaiveBayes(columns={"t": family}, **options).fit(rows, "y")


def items(found):
    return {(item.column, item.value): item.decibans for item in found.evidence}


def check_sums(model, rows):
    """Every explanation, alone and in the table, against the model's own log probabilities."""
    classes, logs = model.classes_.tolist(), model.predict_log_proba(rows)
    table = model.explain_rows(rows).to_pylist()
    for i, log in enumerate(logs):
        found = model.explain({name: cells[i] for name, cells in rows.items()})
        gap = log[classes.index(found.label)] - log[classes.index(found.against)]
        odds = pytest.approx(10 * gap / math.log(10), abs=1e-6, rel=0)
        assert found.total == odds
        assert found.prior + sum(item.decibans for item in found.evidence) == odds
        assert sum(line["decibans"] for line in table if line["row"] == i) == odds
        assert found.probability == pytest.approx(math.exp(log.max()))


@pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")
@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
@settings(max_examples=3)
@given(seed=st.integers(0, 10**6))
def test_prior_plus_evidence_is_the_log_odds_in_every_family(family_case, estimator, seed):
    model = estimator(columns=family_case.columns).fit(family_case.rows(60, seed), "label")
    check_sums(model, family_case.rows(8, seed + 1, missing=0.3))


@pytest.mark.parametrize("kind", ["number", "date", "category", "text", "vector"])
def test_the_tuned_models_own_views_add_up_too(kind):
    random = np.random.default_rng(0)
    a, b = random.integers(0, 3, (2, 500))
    label = (a + b * (random.random(500) < 0.8)) % 3
    cell = {
        "number": lambda c: c + random.normal(),
        "date": lambda c: dt.datetime(2024, 1, 1) + dt.timedelta(3 * c + int(random.integers(20))),
        "category": lambda c: f"level {c + random.integers(3)}",
        "text": lambda c: " ".join(f"w{w}" for w in c + random.integers(9, size=5)) + "!",
        "vector": lambda c: random.poisson(np.roll([3, 1, 1], c)).tolist(),
    }[kind]
    rows = {"a": a.tolist(), "b": b.tolist(), "x": [cell(c) for c in label.tolist()]}
    model = TunedNaiveBayes(columns={"x": kind}, priors="uniform").fit(rows, label)
    check_sums(model, {name: [*cells[:6], None] for name, cells in rows.items()})
    found = model.explain({name: cells[0] for name, cells in rows.items()})
    columns = [item.column for item in found.evidence]
    assert found.prior == 0
    assert columns.count("a") == columns.count("(adjustment)") == 1
    assert any(" × " in column for column in columns)
    assert kind in ("text", "vector") or columns.count("x") == 1


def test_the_worked_case():
    found = texts("a a a b", "a b b b").explain({"t": "a a b"})
    assert (found.label, found.against, found.prior) == ("A", "B", 0)
    assert items(found) == pytest.approx({("t", "a"): 2 * DOUBLE, ("t", "b"): -DOUBLE})
    assert found.total == pytest.approx(DOUBLE)
    assert found.probability == pytest.approx(2 / 3)


def test_what_gives_no_evidence_is_listed_with_the_reason():
    rows = {"n": [1, 2, 5, 7], "k": [1, 2, 5, 7], "c": list("rrgg"), "t": ["a", "a", "b", "b"]}
    columns = {"k": "poisson", "c": "category", "t": "text"}
    model = NaiveBayes(columns=columns).fit(rows, list("AABB"))
    with pytest.warns(DecibanWarning, match="takes only whole numbers"):
        found = model.explain({"n": None, "k": -1, "c": "z", "t": "Zebra"})
    assert [(x.column, x.value, x.decibans, x.note) for x in found.evidence] == [
        ("n", None, 0, "missing"),
        ("k", -1, 0, "out of range"),
        ("c", "z", 0, "unknown"),
        ("t", "zebra", 0, "unknown"),
    ]
    assert model.explain({"n": 1, "k": 1, "c": "r", "t": None}).evidence[-1].note == "missing"


def test_a_run_of_words_shares_its_evidence_among_them():
    # Each class has three tokens, and a token seen in one class only is twice as likely there.
    found = texts("not bad", "bad not", ngrams=2).explain("Not bad, really")
    expected = {("t", "not"): DOUBLE / 2, ("t", "bad"): DOUBLE / 2, ("t", "really"): 0}
    assert items(found) == pytest.approx(expected)
    pieces, shares = zip(*found.texts["t"], strict=True)
    assert pieces == ("Not", " ", "bad", ", ", "really")
    assert shares == pytest.approx([DOUBLE / 2, 0, DOUBLE / 2, 0, 0])


@given(
    st.text("aAİΣ é\u0301\t東!the", min_size=1), st.sampled_from(["words", "characters", "stop"])
)
def test_shading_keeps_the_text_and_all_its_evidence(text, mode):
    import unicodedata

    stop_words = ["the"] * (mode == "stop")
    family = Multinomial(ngrams=2, characters=mode == "characters", stop_words=stop_words)
    found = texts("a a he é 東", "the i σ a\tt", family=family).explain(text)
    pieces = found.texts.get("t", [(text, 0)])
    assert "".join(piece for piece, _ in pieces) == unicodedata.normalize("NFC", text)
    assert sum(share for _, share in pieces) == pytest.approx(found.total)


def test_absent_words_of_a_bernoulli_text_stand_in_the_baseline():
    # P(a, b, c) are (2, 2, 1)/3 in A and (1, 1, 2)/3 in B.
    found = texts("a b", "c", family="bernoulli").explain("a", "A")
    assert items(found) == pytest.approx({("t", "a"): 2 * DOUBLE, ("t", "(baseline)"): -DOUBLE})


def test_classes_can_be_named():
    model = texts("a a a", "a a b", "b b b")
    assert (model.explain("a").label, model.explain("a").against) == ("A", "B")
    assert model.explain("a", against="C").total == pytest.approx(decibans(4))
    assert model.explain("a", "C").total == pytest.approx(-decibans(4))
    assert model.explain("a", against="A").label == "B"
    with pytest.raises(DecibanError, match="unknown class"):
        model.explain("a", "D")
    with pytest.raises(DecibanError, match="against itself"):
        model.explain("a", "A", "A")
    with pytest.raises(DecibanError, match="only the class"):
        texts("a").explain("a")


def test_priors_and_costs_are_followed():
    model = texts("a a a b", "a b b b", priors={"A": 0.8, "B": 0.2}, costs={("B", "A"): 100})
    found = model.explain("a")
    assert (found.label, found.prior) == ("B", pytest.approx(-decibans(4)))
    assert found.total == pytest.approx(-decibans(8))


def test_impossible_classes():
    model = texts("a", "b", "c", alpha=0, priors={"A": 0.5, "B": 0.25, "C": 0.25})
    assert model.explain("b").total == model.explain("b").evidence[0].decibans == math.inf
    with pytest.warns(DecibanWarning, match="the prior is the answer"):
        found = model.explain("a b")
    assert found.total == found.prior == pytest.approx(DOUBLE)
    assert [item.decibans for item in found.evidence] == [0, 0]
    with pytest.warns(DecibanWarning, match="odds are undefined"):
        assert "undefined" in str(model.explain("a", "B", "C"))


@pytest.mark.parametrize(
    "row",
    [
        [2, 1],
        np.array([2.0, 1]),
        np.array([[2, 1]]),
        {1: 1, 0: 2},
        pd.Series([2, 1]),
        {0: [2], 1: [1]},
    ],
)
def test_a_row_may_come_in_any_shape(row):
    model = NaiveBayes().fit(np.array([[0, 0], [2, 2], [4, 0], [6, 2]]), list("AABB"))
    assert items(model.explain(row)) == pytest.approx({("0", 2): 40 / math.log(10), ("1", 1): 0})


def test_a_sparse_row_and_too_many_rows():
    X = sparse.csr_array([[3, 1], [1, 3]])
    model = NaiveBayes().fit(X, ["A", "B"])
    expected = {("counts", "0"): 3 * DOUBLE, ("counts", "1"): -DOUBLE}
    assert items(model.explain(X[[0]])) == pytest.approx(expected)
    with pytest.raises(DecibanError, match="explain_rows"):
        model.explain(X)


def test_the_table_sums_what_it_leaves_out_and_numbers_rows_across_batches():
    model = texts("a a a b", "a b b b", n_jobs=2)
    table = model.explain_rows(["a a b z"] * 60_000, most=1)
    assert table["row"].to_pylist() == np.arange(60_000).repeat(3).tolist()
    last = table.slice(len(table) - 3).to_pydict()
    assert last["column"] == ["(prior)", "t", "(others)"]
    assert last["decibans"] == pytest.approx([0, 2 * DOUBLE, -DOUBLE])
    assert (last["label"][0], last["against"][0], last["note"][2]) == ("A", "B", "2 more")


def test_it_prints_users_text_as_text():
    name = "<img src=x>\x1b[2J"
    model = NaiveBayes(columns="text").fit({name: ["a a a b", "a b b b"]}, ["<b>", "B"])
    found = model.explain("a a <script>")
    assert "+6.0 decibans, odds of 4.0 to 1" in str(found)
    assert "\x1b" not in str(found)
    page = found._repr_html_()
    assert "&lt;img src=x&gt;" in page
    assert "<img" not in page and "<script" not in page and "<b>" not in page


@pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")
def test_rows_with_gaps_and_beyond_training_add_up_too():
    random = np.random.default_rng(0)
    area, town = random.uniform(20, 120, 400), random.choice(["north", "south"], 400)
    X = {"area": area, "rooms": area / 25 + random.normal(0, 0.3, 400), "town": town}
    rent = 10 * area + 100 * (town == "north") + random.normal(0, 30, 400)
    cells = [(300, 12, "north"), (None, 3, None), (50, None, "south"), (None, None, None)]
    rows = [dict(zip(X, row, strict=True)) for row in cells]
    amounts, classes = NaiveBayesRegressor().fit(X, rent), TunedNaiveBayes().fit(X, rent > 750)
    odds = [np.abs(np.diff(10 * np.log10(p)))[0] for p in classes.predict_proba(rows)]
    for model, totals in [(amounts, amounts.predict(rows)), (classes, odds)]:
        assert model._scorer.gaps is not None
        table = model.explain_rows(rows)
        sums = np.bincount(table["row"], table.column(table.num_columns - 2))
        assert sums == pytest.approx(totals)
        assert [model.explain(row).total for row in rows] == pytest.approx(totals)
    assert amounts.explain(rows[0]).evidence[0].note == "beyond training"
