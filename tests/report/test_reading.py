"""The report as its readers meet it, in Chromium and in Firefox."""

import datetime as dt
import json

import numpy as np
import pytest

from deciban import NaiveBayes, NaiveBayesRegressor, NaiveBayesTagger, TunedNaiveBayes, evaluate
from deciban.families import Beta
from deciban.reasoning import posterior
from deciban.report import write_report
from tests.browsers import firefox, open_url  # noqa: F401

pytestmark = [pytest.mark.engines, pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")]

LONG = "a_name_that_is_far_too_long_for_the_width_of_any_phone"


def customers(n, seed):
    random = np.random.default_rng(seed)
    tenure, plan = random.integers(0, 73, n), random.choice(["monthly", "yearly"], n)
    leaves = random.random(n) < 0.05 + 0.7 * (plan == "monthly") * (tenure < 30)
    words = np.where(random.random(n) < 0.2 + 0.5 * leaves, "slow and dear 👎\ufe0f", "all is well")
    X = {"tenure": tenure, LONG: plan, "remark": [f"{x} {i % 400}" for i, x in enumerate(words)]}
    tags = [
        ["leaving"] * bool(a) + ["new"] * bool(b < 20) for a, b in zip(leaves, tenure, strict=True)
    ]
    spent = tenure + 30 * (plan == "yearly") + random.normal(0, 9, n)
    return X, {"classes": np.where(leaves, "Yes", "No"), "tags": tags, "amount": spent}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """The model and the page of a kind of target, each made once."""
    sorts = {"classes": TunedNaiveBayes, "tags": NaiveBayesTagger, "amount": NaiveBayesRegressor}
    made = {}

    def of(kind):
        if kind not in made:
            (X, y), (new, labels) = customers(900, 0), customers(400, 1)
            model = sorts[kind](columns={"remark": "text"}).fit(X | {"Churn": y[kind]}, "Churn")
            path, rows = (
                tmp_path_factory.mktemp(kind) / "report.html",
                {"tenure": new["tenure"] // 2},
            )
            write_report(model, path, new | rows, labels[kind], time=np.arange(400))
            made[kind] = model, path
        return made[kind]

    return of


@pytest.fixture
def opened(open_url):  # noqa: F811
    def open_(path, width=1100, dark=False):
        page = open_url(path.as_uri(), width, dark)
        page.wait("#verdict b")
        page.run('document.querySelectorAll("details").forEach((one) => (one.open = true));')
        return page

    return open_


def retype(page, selector, text):
    page.run(f"document.querySelector({selector!r}).value = ''")
    page.click(selector)
    page.type(text)


def answer(page):
    return json.loads(page.run("return document.querySelector('#verdict').dataset.answer"))


@pytest.mark.parametrize(("width", "dark"), [(1100, False), (390, True)])
@pytest.mark.parametrize("kind", ["classes", "tags", "amount"])
def test_it_is_accessible_and_fits_the_screen(opened, reports, kind, width, dark):
    page = opened(reports(kind)[1], width, dark)
    retype(page, "input", "-5")
    retype(page, "textarea", "slow but well")
    assert page.faults(width) == []
    red = page.run("return +getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert (red < 50) == dark and LONG in page.text("#drivers")


@pytest.mark.parametrize("dark", [False, True])
def test_cells_of_a_notebook_are_accessible_and_leave_it_alone(open_url, reports, dark, tmp_path):  # noqa: F811
    (model, _), (X, y) = reports("classes"), customers(300, 2)
    row = {"tenure": 3, LONG: "monthly", "remark": "slow and dear"}
    shown = [model, model.explain(row), evaluate(model, X, y["classes"]), model.drift(X)]
    cells = "".join(x._repr_html_() for x in [*shown, posterior(Beta(1, 1), [1, 0, 1])])
    (path := tmp_path / "notebook.html").write_text(
        '<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>Cells</title><main>'
        f'<h1>A</h1><h2>B</h2><h3>C</h3><table id="own"><tr><td>1</table>{cells}</main>',
        "utf-8",
    )
    page = open_url(path.as_uri(), 1100, dark)
    assert page.faults(1100) == []
    assert page.count(".chart svg") >= 3 and page.count(".bars") >= 3
    assert page.run("return document.querySelector('#own').offsetWidth") < 50


def test_the_answer_stays_in_view_while_one_types(opened, reports):
    top, field = opened(reports("classes")[1], 390).run("""
        const field = document.querySelector("#row .field:last-child label + *");
        field.scrollIntoView();
        const both = [document.querySelector("#verdict"), field];
        return both.map((one) => one.getBoundingClientRect().toJSON());
    """)
    assert 0 <= top["top"] < top["bottom"] <= field["top"] < 700


def test_numbers_as_people_type_them_give_what_predict_gives(opened, reports):
    model, path = reports("classes")
    page, row = opened(path), {LONG: None, "remark": "all is well"}
    retype(page, "textarea", "all is well")
    for typed, note in [
        ("54,65", ""),
        ("$54.65", ""),
        ("1,250.50", "Unlike training"),
        ("-5", "Unlike training"),
        ("2 years", "Not a number"),
        ("1,250", "1250 or 1.25"),
    ]:
        retype(page, "input[inputmode]", typed)
        beside = page.text("input[inputmode] + .note")
        assert note in beside and bool(beside) == bool(note)
        assert ("See the note" in page.text("#verdict")) == bool(note)
        cell = None if typed in ("2 years", "1,250") else typed
        expected = model.predict_proba_one(row | {"tenure": cell})
        assert answer(page)["probabilities"] == pytest.approx(expected, abs=1e-6)


def test_typical_values_keep_a_text_and_clearing_gives_what_predict_gives(opened, reports):
    model, path = reports("classes")
    page = opened(path)
    retype(page, "textarea", "zzqx vvk")
    assert "none of these words" in page.text("textarea + .note")
    page.click(".buttons button:first-child")
    values = page.run(
        "return [...document.querySelectorAll('textarea, [inputmode]')].map((x) => x.value)"
    )
    assert "zzqx vvk" in values and all(values)
    page.click(".buttons button:last-child")
    expected = model.predict_proba_one(dict.fromkeys(model.kinds_))
    assert answer(page)["probabilities"] == pytest.approx(expected, abs=1e-6)
    assert "Nothing known" in page.text("#verdict")


def test_a_day_needs_no_time_and_a_point_among_commas_is_read_as_meant(opened, tmp_path):
    rows = {
        "day": [f"2024-06-{day:02}" for day in range(1, 21)],
        "price": [f"{1 + i % 3},{i}9" for i in range(20)],
    }
    model = NaiveBayes().fit(rows, list("A" * 8 + "AB" * 2 + "B" * 8))
    write_report(model, tmp_path / "report.html")
    page = opened(tmp_path / "report.html")
    page.run("document.querySelector('[type=date]').value = '2024-06-10'")
    for typed in ("2.499", "2,499"):
        retype(page, "input[inputmode]", typed)
        expected = model.predict_proba_one({"day": dt.date(2024, 6, 10), "price": 2.499})
        assert answer(page)["probabilities"] == pytest.approx(expected, abs=1e-6)
        assert page.text("input[inputmode] + .note") == "Read as 2.499."


def test_a_class_keeps_its_colour(opened, reports):
    page = opened(reports("classes")[1])
    retype(page, "textarea", "slow and dear")
    pairs = page.run("""
        const colour = (one) => getComputedStyle(one).getPropertyValue("--colour").trim();
        const swatches = [...document.querySelectorAll(".swatch")];
        return swatches.map((x) => [x.nextSibling.textContent, colour(x)]);
    """)
    assert len(pairs) > 20 and len(set(map(tuple, pairs))) == len(dict(pairs)) == 2
    assert len(set(dict(pairs).values())) == 2
