import datetime as dt

import numpy as np
import pytest

from deciban import NaiveBayes, TunedNaiveBayes, read
from deciban.families import Bernoulli, Multinomial
from deciban.report import write_report
from deciban.tables import Notes

pytestmark = [pytest.mark.engines, pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")]

HOSTILE = ["</script><img src=x>", "$x^2$", "_{{7*7}}&amp;", "__proto__"]
AWKWARD = [
    "İSTANBUL ΟΔΟΣ Straße ǅ",
    "cafe\u0301 café CAFÉ x\u0301y",
    "東京タワーへ行く ー々 한국어",
    "don't ofﬁce soft\xadware ｶﾞ™ วันนี้อร่อย ឆ្ងាញ់ ကောင်း ❤\ufe0f"
    "  stop\u00a0me\u2003now!!! 👍🏽 a_b ½ ४२",
    "the constructor\nof __proto__\ttoString",
    "   ",
    "?!",
]


def type_row(page, row):
    """Fill the form as a reader would, and read the probabilities."""
    page.locator("button", has_text="Clear").dispatch_event("click")
    names = page.locator("label").all_text_contents()
    for name, label in zip(names, page.locator(".field").all(), strict=True):
        value, field = row[name.removesuffix(" (UTC)")], label.locator("input, select, textarea")
        if isinstance(value, dt.date):
            field.fill(f"{value:%Y-%m-%dT%H:%M}")
        elif value is not None and label.locator("select").count():
            value = {True: "yes", False: "no"}.get(value, value)
            known = value in field.locator("option").all_text_contents()
            field.select_option(label=value if known else "(another)")
        elif value is not None:
            field.fill(str(value))
    pairs = "all => all.map(x => [x.dataset.label, +x.dataset.probability])"
    return dict(page.locator(".probabilities tr").evaluate_all(pairs))


def check_rows(page, model, rows):
    for row in rows:
        expected = dict(zip(model.classes_, model.predict_proba([row])[0], strict=True))
        answer = type_row(page, row)
        if "Nothing known" in page.locator("#verdict").text_content():
            assert list(answer.values()) == pytest.approx(
                sorted(np.exp(model.scorer_.log_prior))[::-1]
            )
            assert all(
                item.note or item.value == "(baseline)"
                for item in model.explain(row).evidence
                if len(row) == 1
            ), row
            continue
        assert answer == pytest.approx(expected, abs=1e-6, rel=0), row
        shown = page.locator(".evidence [data-decibans]")
        lines = shown.evaluate_all("all => all.map(x => +x.dataset.decibans)")
        found = model.explain(row)
        assert page.locator("#verdict").get_attribute("data-label") == found.label
        assert sum(lines) == pytest.approx(found.total, abs=1e-5)
        strongest = [
            abs(item.decibans)
            for item in found.evidence[:3]
            if item.decibans and item.column != "(adjustment)"
        ]
        assert np.abs(lines[1 : 1 + len(strongest)]) == pytest.approx(strongest, abs=1e-5)


def reported(model, tmp_path, *data):
    write_report(model, tmp_path / "report.html", *data)
    return tmp_path / "report.html"


def test_the_form_equals_python_in_every_family(family_case, open_page, tmp_path):
    model = NaiveBayes(columns=family_case.columns).fit(family_case.rows(), "label")
    page = open_page(reported(model, tmp_path))
    if family_case.kind in ("vector", "embedding"):
        assert "reads vectors" in page.locator("#try").text_content()
        return
    strays = {"number": [-3.5, 0, 1, 400], "category": ["new"]}.get(family_case.kind, [])
    cells = [*family_case.rows(4, seed=1)["x"], None, *strays]
    check_rows(page, model, [{"x": cell} for cell in cells])


def test_a_value_of_any_kind_gives_the_same_evidence(example, open_page, tmp_path):
    model = example.fit()
    column, notes = model.model_.schema["x"], write_report(model, tmp_path / "report.html")
    if column.stored == "matrix":
        assert "'x'" in notes[0]
        return
    page, cells = open_page(tmp_path / "report.html"), example.table(example.queries)
    # The form offers levels from a list, and takes times in UTC.
    (shown,) = model.over_batches(lambda batch: batch.cells(column), cells, Notes())
    if column.stored == "numbers":
        shown = [x if x is None else column.traits.value(x) for x in shown]
    found = [type_row(page, {"x": cell})["a"] for cell in shown]
    assert found == pytest.approx(model.predict_proba(cells)[:, 0], abs=1e-6)


@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
def test_the_form_equals_python_on_the_example(estimator, tickets, open_page, tmp_path):
    model = estimator(costs={("sales", "billing"): 20}).fit(tickets, "team")
    rows = read(tickets).to_arrow().slice(0, 8).to_pylist()
    for row in rows:
        row |= {"opened": dt.date.fromisoformat(row["opened"])}
    check_rows(open_page(reported(model, tmp_path, tickets)), model, rows)


def test_the_form_equals_python_with_pairs_and_parts_of_dates(open_page, tmp_path):
    random = np.random.default_rng(0)
    rows = [
        {
            "when": dt.datetime(1968, 1, 1) + dt.timedelta(hours=int(random.integers(40_000))),
            "a": round(random.normal(), 3),
            "b": str(random.choice(["p", "q", "r"])),
        }
        for _ in range(3000)
    ]
    scores = [
        (x["when"].weekday() > 4) + (x["when"].hour < 6) + (x["when"].month == 12)
        + ((x["a"] > 0) == (x["b"] == "p"))
        for x in rows
    ]  # fmt: skip
    y = np.where(scores + random.normal(0, 0.5, 3000) > 1, "high", "low")
    model = TunedNaiveBayes().fit(rows, y)
    axes = [axis for form in model.scorer_.forms for axis in getattr(form, "axes", ())]
    assert {"weekday", "hour", "month"} <= {getattr(axis, "part", None) for axis in axes}
    page = open_page(reported(model, tmp_path))
    assert "a × b" in page.locator("#columns").text_content()
    check_rows(page, model, [*rows[:10], {"when": None, "a": 1e9, "b": "new"}])


@pytest.mark.parametrize(
    "family",
    [
        Multinomial(ngrams=3, punctuation=True),
        Multinomial(ngrams=(2, 3), characters=True),
        Multinomial(ngrams=2, stop_words=["the", "stop"], binary=True),
        Bernoulli(),
        Bernoulli(alpha=0),
    ],
    ids=repr,
)
def test_the_browser_cuts_words_as_python_does(family, open_page, tmp_path):
    model = NaiveBayes(columns=family).fit({"t": [*AWKWARD[:5], "istanbul"]}, list("ababba"))
    texts = [*AWKWARD, " ".join(AWKWARD).upper(), "οδοσ 東 ー", "ＯＦＦＩＣＥ software ガ อร่อย"]
    check_rows(open_page(reported(model, tmp_path)), model, [{"t": text} for text in texts])


def test_users_text_stays_text(open_page, tmp_path):
    level, text, number, target = HOSTILE
    rows = {
        level: [*HOSTILE * 6, level],
        text: [*HOSTILE * 6, level],
        number: list(range(25)),
        target: [*HOSTILE * 6, text],
    }
    model = NaiveBayes(columns={level: "category", text: "text"}).fit(rows, target)
    page = open_page(reported(model, tmp_path, rows))
    check_rows(page, model, [{level: level, text: level, number: 3}])
    assert page.locator("img").count() == 0 and page.locator("script").count() == 2
    assert set(HOSTILE) <= set(page.locator("bdi").all_text_contents())
    assert set(HOSTILE) <= set(page.locator("option").all_text_contents())
    assert page.locator("#answer .text").text_content() == text + level
    assert page.locator("#suspects .text").first.text_content() == level
    assert page.title() == f"Predicting {target}"


def test_the_page_fits_a_phone(tickets, open_page, tmp_path):
    page = open_page(reported(NaiveBayes().fit(tickets, "team"), tmp_path, tickets))
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_selector("#verdict b")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
