import csv
import math

import numpy as np
import pytest
from scipy.special import expit

from deciban import DecibanError, NaiveBayes, TunedNaiveBayes


def loans(n, seed=0):
    rng = np.random.default_rng(seed)
    amount, years = rng.lognormal(7, 1, n).round(2), rng.integers(0, 30, n)
    home, flag = rng.choice(["own", "rent", "=other"], n), rng.random(n) < 0.4
    risk = amount / 3000 - years / 15 + np.where((home == "rent") ^ flag, 1.2, -1.2) - 0.5
    amounts = [None if rng.random() < 0.1 else x for x in amount.tolist()]
    rows = {
        "amount": amounts,
        "years": years.tolist(),
        "home": home.tolist(),
        "flag": flag.tolist(),
    }
    return rows, np.where(rng.random(n) < expit(risk), "bad", "good")


def matches(name, cell):
    """Whether a line is for this cell, judged from its words alone, as a clerk would."""
    if cell is None or isinstance(cell, bool | str):
        return name == {None: "missing", True: "yes", False: "no"}.get(cell, cell)
    limits = [part.split() for part in name.split(" and ") if name not in ("any", "missing")]
    return name != "missing" and all((cell > float(x)) == (sign == ">") for sign, x in limits)


def by_hand(card, row):
    total = 0.0
    for line in card.to_pylist():
        if line["column"] == "(base)":
            total += line["points"]
        elif line["value"].startswith("each unit"):
            x = row[line["column"]]
            units = 0 if x is None else np.clip(x, line["low"], line["high"]) - line["low"]
            total += units * line["points"]
        else:
            cells = [row[name] for name in line["column"].split(" × ")]
            total += all(map(matches, line["value"].split(" × "), cells)) * line["points"]
    return total


@pytest.mark.parametrize(
    "model",
    [
        TunedNaiveBayes(),
        TunedNaiveBayes(monotone={"amount": "bad"}, priors={"bad": 0.1, "good": 0.9}),
        NaiveBayes(columns={"amount": "histogram", "years": "histogram"}),
    ],
    ids=repr,
)
def test_points_add_up_to_the_score(model):
    card = model.fit(*loans(2000)).scorecard()
    assert card.column_names[:3] == ["column", "value", "points"]
    rows = loans(25, 1)[0]
    rows["amount"][:2] = [-5.0, 1e9]
    for at, (bad, good) in enumerate(model.predict_proba(rows)):
        found = by_hand(card, {name: cells[at] for name, cells in rows.items()})
        assert found == pytest.approx(600 + 20 * math.log2(good / bad / 50), abs=1e-6)


def test_the_scale_and_the_classes_can_be_chosen():
    model = NaiveBayes(alpha=0).fit({"c": list("xxyxyyyy")}, list("aaabbbbb"))
    card = model.scorecard("a", base_score=100, base_odds=0.6, double=10).to_pydict()
    points = dict(zip(card["value"], card["points"], strict=True))
    assert points["for a against b"] == pytest.approx(100)
    assert points["x"] == pytest.approx(10 * math.log2((2 / 3) / (1 / 5)))
    assert points["missing"] == 0


@pytest.mark.parametrize(
    ("model", "rows", "labels", "message"),
    [
        (NaiveBayes(), [1.5, 2.5, 4.5, 7.5], "aabb", "x=histogram"),
        (NaiveBayes(columns="text"), ["a b", "a", "c", "b c"], "aabb", "x=ignore"),
        (NaiveBayes(alpha=0), list("ppqq"), "aabb", "infinite"),
        (NaiveBayes(), list("pqpq"), "abcc", "Name two"),
    ],
)
def test_what_has_no_card_is_refused(model, rows, labels, message):
    with pytest.raises(DecibanError, match=message):
        model.fit({"x": rows}, list(labels)).scorecard()


def test_the_command_writes_the_card(deciban, tmp_path):
    model = TunedNaiveBayes(pairs=0).fit(*loans(600))
    model.save(tmp_path / "m.deciban")
    ran = deciban("export", tmp_path / "m.deciban", "--to", "scorecard", "--double", "40")
    lines = list(csv.DictReader(ran.out.splitlines()))
    expected = model.scorecard(double=40)["points"].to_pylist()
    assert [float(line["points"]) for line in lines] == pytest.approx(expected)
    assert not any(line["value"].startswith("=") for line in lines)
    assert deciban("export", tmp_path / "m.deciban", "-o", "m.onnx", "--double", "40").status == 2
