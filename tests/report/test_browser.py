import datetime as dt
import json

import numpy as np
import pytest

from deciban import NaiveBayes, NaiveBayesRegressor, NaiveBayesTagger, TunedNaiveBayes, read
from deciban.families import Bernoulli, Multinomial
from deciban.report import write_report
from deciban.tables import Notes
from deciban.tables.kinds.number import parse_number

pytestmark = [pytest.mark.engines, pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")]

HOSTILE = ["</script><img src=x>", "$x^2$", "_{{7*7}}&amp;", "__proto__"]
PARTS = [(), ("plan",), ("message",), ("seats", "channel", "opened")]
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


FILL = """async (row) => {
  while (!document.querySelector("#verdict b")) await new Promise((go) => setTimeout(go, 20));
  const cells = new Map(row);
  for (const field of document.querySelectorAll(".field")) {
    const [text, time] = cells.get(field.querySelector("label bdi").textContent);
    const [first, second] = field.querySelectorAll("input, select, textarea");
    const at = [...first.options ?? []].findIndex((option) => option.textContent === text);
    if (first.options) first.selectedIndex = at < 0 ? first.options.length - 1 : at;
    else first.value = text;
    if (second) second.value = time;
  }
  document.querySelector("#row").dispatchEvent(new Event("input"));
  return document.querySelector("#verdict").dataset.answer;
}"""


def typed(value):
    if isinstance(value, dt.date):
        return f"{value:%Y-%m-%d}", f"{value:%H:%M}" if isinstance(value, dt.datetime) else ""
    if isinstance(value, bool):
        return "yes" if value else "no", ""
    return "" if value is None else str(value), ""


def type_row(page, row):
    """Fill the form, and read its answer."""
    return json.loads(page.evaluate(FILL, [[name, typed(x)] for name, x in row.items()]))


def check_rows(page, model, rows):
    for row in rows:
        answer, found = type_row(page, row), model.explain(row)
        expected = dict(zip(model.classes_, model.predict_proba([row])[0], strict=True))
        assert answer["probabilities"] == pytest.approx(expected, abs=1e-6, rel=0), row
        assert answer["prediction"] == found.label
        check_evidence(page, found)


def check_evidence(page, found, **tolerance):
    shown = page.locator(".evidence [data-decibans]")
    lines, tolerance = (
        shown.evaluate_all("all => all.map(x => +x.dataset.decibans)"),
        tolerance or {"abs": 1e-5},
    )
    assert sum(lines) == pytest.approx(found.total, **tolerance)
    items = [x for x in found.evidence[:3] if abs(x.decibans) > 1e-9 and x.column != "(adjustment)"]
    strongest = [abs(item.decibans) for item in items]
    assert np.abs(lines[1 : 1 + len(items)]) == pytest.approx(strongest, **tolerance)


def reported(model, tmp_path, *data, everything=True):
    write_report(model, tmp_path / "report.html", *data, everything=everything)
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
    column, notes = (
        model.model_.schema["x"],
        write_report(model, tmp_path / "report.html", everything=True),
    )
    if column.stored == "matrix":
        assert "'x'" in notes[0]
        return
    page, cells = open_page(tmp_path / "report.html"), example.table(example.queries)
    # The form offers levels from a list, and takes times in UTC.
    (shown,) = model._over_batches(lambda batch: batch.cells(column), cells, Notes())
    if column.stored == "numbers":
        shown = [x if x is None else column.traits.value(x) for x in shown]
    found = [type_row(page, {"x": cell})["probabilities"]["a"] for cell in shown]
    assert found == pytest.approx(model.predict_proba(cells)[:, 0], abs=1e-6)


@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
def test_the_form_equals_python_on_the_example(estimator, tickets, open_page, tmp_path):
    model = estimator(costs={("sales", "billing"): 20}).fit(tickets, "team")
    rows = read(tickets).to_arrow().slice(0, 8).to_pylist()
    for row in rows:
        row |= {"opened": dt.date.fromisoformat(row["opened"])}
    rows += [{name: x if name in known else None for name, x in rows[0].items()} for known in PARTS]
    check_rows(open_page(reported(model, tmp_path)), model, rows)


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
    axes = [axis for form in model._scorer.forms for axis in getattr(form, "axes", ())]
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
    page = open_page(reported(model, tmp_path, rows | {number: list(range(30, 55))}))
    check_rows(page, model, [{level: level, text: level, number: 3}])
    assert page.locator("img").count() == 0 and page.locator("script").count() == 2
    assert set(HOSTILE) <= set(page.locator("bdi").all_text_contents())
    assert set(HOSTILE) <= set(page.locator("option").all_text_contents())
    assert page.locator("#answer .text").text_content() == text + level
    assert page.locator("#suspects .text").first.text_content() == level
    assert page.title() == f"Predicting {target}"


def shops(n, seed):
    random = np.random.default_rng(seed)
    size, area = random.choice(["small", "large"], n), random.uniform(20, 120, n).round(1)
    words = random.choice(["corner", "cellar", "mall"], n)
    note = [f"a {word} shop {random.choice(list('abcdefghijklmnopqrst'))}" for word in words]
    rent = 10 * area + 300 * (size == "large") + 200 * (words == "mall") + random.normal(0, 60, n)
    tags = [
        ["staff"] * bool(a > 70) + ["damp"] * (b == "cellar") + ["let"] * (c == "large")
        for a, b, c in zip(area, words, size, strict=True)
    ]
    return {"size": size, "area": area, "note": note}, rent, tags


SHOPS = [
    {"size": "large", "area": 81.5, "note": "a cellar shop"},
    {"size": "small", "area": 300, "note": "a mall shop"},
    {"size": None, "area": 33, "note": None},
    {"size": None, "area": None, "note": None},
]


def test_the_form_gives_the_tags_that_python_gives(open_page, tmp_path):
    X, _, tags = shops(400, 0)
    model = NaiveBayesTagger(columns={"note": "text"}).fit(X, tags)
    page = open_page(reported(model, tmp_path, everything=False))
    for row in SHOPS:
        answer, (p,) = type_row(page, row), model.predict_proba([row])
        assert list(answer["probabilities"].values()) == pytest.approx(p, abs=1e-6)
        assert answer["prediction"] == model.classes_[model.predict([row])[0] > 0].tolist()
        check_evidence(page, model.explain(row))


@pytest.mark.parametrize("everything", [True, False])
def test_the_form_gives_the_amount_that_python_gives(everything, open_page, tmp_path):
    X, rent, _ = shops(400, 0)
    model = NaiveBayesRegressor(columns={"note": "text"}).fit(X, rent)
    page = open_page(reported(model, tmp_path, everything=everything))
    for row in SHOPS:
        answer, (ends,) = type_row(page, row), model.predict_quantiles([row], [0.1, 0.9])
        assert answer["prediction"] == pytest.approx(model.predict([row])[0], rel=1e-6)
        # The amounts that a safe page takes its interval from are rounded.
        assert [answer["q10"], answer["q90"]] == pytest.approx(
            ends, rel=1e-6 if everything else 0.01
        )
        check_evidence(page, model.explain(row), abs=0.5)


def test_the_safe_form_is_exact_where_nothing_is_rare_and_says_what_it_lacks(open_page, tmp_path):
    X, rent, _ = shops(400, 0)
    X["note"][:3], X["size"][:3] = ["shop mall of zanzibar"] * 3, "tiny"
    model = TunedNaiveBayes(columns={"note": "text"}).fit(X, np.where(rent > 900, "dear", "cheap"))
    page = open_page(reported(model, tmp_path, everything=False))
    # Only three rows had the first pair, and none the last.
    check_rows(page, model, [*SHOPS, SHOPS[0] | {"note": "shop mall shop shop"}])
    type_row(page, {"size": "tiny", "area": 50, "note": "a shop of Zanzibar"})
    notes = " ".join(page.locator(".note").all_text_contents())
    assert "lacks: of, zanzibar" in notes and "no other levels" in notes


NUMBERS = [
    *["54,65", "$54.65", "1,250.50", "1.250,5", "1 250", "1'250.5", "12%", "12,5 %", "(5)", "5-"],
    *["-£3", "€ 1.5", "3 EUR", "808.46 DR", "9 CR", "1e3", ".5", "5.", "−2", "１２", "12,34,567"],
    *["1,250", "2.499", "1,2,3", "2 years", "--5", "(5", "1e999", "inf", "0x10", "1_000", "+7"],
]


def test_a_typed_number_has_the_readings_that_python_gives_it(open_page, tmp_path):
    random = np.random.default_rng(0)
    marks = list("0123456789" * 2 + "..,, '-+()$%e")
    texts = NUMBERS + ["".join(random.choice(marks, random.integers(1, 9))) for _ in range(5000)]
    page = open_page(reported(NaiveBayes().fit({"x": [1, 2, 4, 7]}, list("aabb")), tmp_path))
    found = np.array(page.evaluate("(texts) => texts.map(parseNumber)", texts))
    expected = np.array([parse_number(text) for text in texts])
    np.testing.assert_array_equal(found, np.where(np.isinf(expected), np.nan, expected))
