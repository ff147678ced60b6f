"""The report as its readers meet it, in Chromium and in Firefox."""

import json
import shutil
from importlib.resources import files

import numpy as np
import pytest

from deciban import TunedNaiveBayes
from deciban.report import write_report

pytestmark = [pytest.mark.engines, pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")]


class Chromium:
    def __init__(self, open_page):
        self._open = open_page

    def open(self, path, width, dark):
        self._page = self._open(path)
        self._page.set_viewport_size({"width": width, "height": 700})
        self._page.emulate_media(color_scheme="dark" if dark else "light")

    def run(self, script):
        return self._page.evaluate(f"async () => {{ {script} }}")

    def type(self, selector, text):
        self._page.fill(selector, text)


class Firefox:
    def __init__(self, client):
        self._client = client

    def open(self, path, width, dark):
        self._client.set_pref("layout.css.prefers-color-scheme.content-override", int(not dark))
        # A window cannot be as narrow as a phone, but a frame can.
        outer = path.with_name("outer.html")
        outer.write_text(f'<iframe src="{path.name}" width="{width}" height="700"></iframe>')
        self._client.navigate(outer.as_uri())
        self._client.switch_to_frame(0)

    def run(self, script):
        return self._client.execute_script(f"return (async () => {{ {script} }})()", sandbox=None)

    def type(self, selector, text):
        field = self._client.find_element("css selector", selector)
        field.clear()
        field.send_keys(text)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    from marionette_driver.marionette import Marionette

    path = shutil.which("firefox-esr") or shutil.which("firefox")
    assert path, "These tests need firefox-esr or firefox on PATH."
    folder = tmp_path_factory.mktemp("firefox")
    client = Marionette(
        bin=path,
        app="fxdesktop",
        port=0,
        headless=True,
        workspace=str(folder),
        gecko_log=str(folder / "gecko.log"),
    )
    client.start_session()
    client.timeout.script = 120
    client.set_window_rect(width=1300, height=900)
    yield client
    client.cleanup()


@pytest.fixture(params=["chromium", "firefox"])
def reader(request):
    if request.param == "firefox":
        return Firefox(request.getfixturevalue("firefox"))
    return Chromium(request.getfixturevalue("open_page"))


def customers(n, seed):
    random = np.random.default_rng(seed)
    tenure, plan = random.integers(0, 73, n), random.choice(["monthly", "yearly"], n)
    leaves = random.random(n) < 0.05 + 0.7 * (plan == "monthly") * (tenure < 30)
    words = np.where(random.random(n) < 0.2 + 0.5 * leaves, "slow and dear 👎\ufe0f", "all is well")
    return {
        "tenure": tenure,
        "a_name_that_is_far_too_long_for_the_width_of_any_phone": plan,
        "remark": [f"{text} {i % 400}" for i, text in enumerate(words)],
        "Churn": np.where(leaves, "Yes", "No"),
    }


@pytest.fixture(scope="module")
def model():
    return TunedNaiveBayes(columns={"remark": "text"}).fit(customers(1500, 0), "Churn")


@pytest.fixture(scope="module")
def report(model, tmp_path_factory):
    path, rows = tmp_path_factory.mktemp("report") / "report.html", customers(600, 1)
    write_report(model, path, rows | {"tenure": rows["tenure"] // 2}, time=np.arange(600))
    return path


def opened(reader, report, width=1100, dark=False):
    reader.open(report, width, dark)
    reader.run("""
        while (!document.querySelector("#verdict b")) await new Promise((go) => setTimeout(go, 20));
        document.querySelectorAll("details").forEach((one) => (one.open = true));
    """)
    return reader


def text(reader, selector):
    return reader.run(f"return document.querySelector({json.dumps(selector)}).textContent")


@pytest.mark.parametrize(("width", "dark"), [(1100, False), (390, True)])
def test_an_accessibility_checker_finds_nothing(reader, report, width, dark):
    page = opened(reader, report, width, dark)
    page.type("input", "-5")
    page.type("textarea", "slow but well")
    axe = files("axe_playwright_python").joinpath("axe.min.js").read_text("utf-8")
    found = page.run(f"""{axe}
        const {{ violations, passes }} = await window.axe.run(document, {{ iframes: false }});
        return [violations.map((x) => [x.id, x.nodes[0].html]), passes.map((x) => x.id)];
    """)
    assert found[0] == [] and "color-contrast" in found[1]
    red = page.run("return +getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert (red < 50) == dark


def test_a_phone_shows_all_of_it_at_a_size_that_can_be_read(reader, report):
    page = opened(reader, report, 390)
    overflow, smallest, outside = page.run("""
        const root = document.documentElement;
        const hasText = (one) => [...one.childNodes].some((x) => x.nodeType === 3 && x.data.trim());
        const all = [...document.querySelectorAll("main *")];
        const texts = all.filter((one) => one.checkVisibility() && hasText(one));
        const isOutside = (one) => one.getBoundingClientRect().right > root.clientWidth;
        return [
          root.scrollWidth - root.clientWidth,
          Math.min(...texts.map((one) => parseFloat(getComputedStyle(one).fontSize))),
          texts.filter((x) => !x.closest(".cells") && isOutside(x)).map((x) => x.textContent),
        ];
    """)
    assert (overflow, outside) == (0, []) and smallest >= 11
    assert "a_name_that_is_far_too_long_for_the_width_of_any_phone" in text(page, "#importance")


def test_the_answer_stays_in_view_while_one_types(reader, report):
    top, field = opened(reader, report, 390).run("""
        const field = document.querySelector("#row .field:last-child").lastChild.previousSibling;
        field.scrollIntoView();
        const both = [document.querySelector("#verdict"), field];
        return both.map((one) => one.getBoundingClientRect().toJSON());
    """)
    assert 0 <= top["top"] < top["bottom"] <= field["top"] < 700


def test_a_doubtful_number_gets_a_note(reader, report, model):
    page = opened(reader, report)
    page.type("textarea", "all is well")
    row = dict.fromkeys(model.kinds_) | {"remark": "all is well"}
    for typed, cell, note in [
        ("-5", -5, "from 0 to 72"),
        ("9999", 9999, "from 0 to 72"),
        ("2 years", None, "Not a number"),
        ("54,65", None, "comma"),
        ("12", 12, ""),
    ]:
        page.type("input", typed)
        beside = text(page, "input + .note")
        assert note in beside and bool(beside) == bool(note)
        assert ("Check the note" in text(page, "#verdict")) == bool(note)
        shown = page.run("return +document.querySelector('tr[data-label=Yes]').dataset.probability")
        assert shown == pytest.approx(
            model.predict_proba_one(row | {"tenure": cell})["Yes"], abs=1e-6
        )


def test_with_nothing_known_the_answer_is_the_prior(reader, report, model):
    page, prior = opened(reader, report), model.class_count_[0] / 1500
    assert text(page, "#verdict").startswith(f"Churn: No {prior:.1%}Nothing known")
    page.type("textarea", "zzqx vvk")
    assert text(page, "#verdict").startswith(f"Churn: No {prior:.1%}Nothing known")
    assert "none of these words" in text(page, "textarea + .note")


def test_a_class_keeps_its_colour(reader, report):
    page = opened(reader, report)
    page.type("textarea", "slow and dear")
    pairs = page.run("""
        const colour = (one) => getComputedStyle(one).getPropertyValue("--colour").trim();
        const swatches = [...document.querySelectorAll(".swatch")];
        return swatches.map((x) => [x.nextSibling.textContent, colour(x)]);
    """)
    assert len(pairs) > 20 and len(set(map(tuple, pairs))) == len(dict(pairs)) == 2
    assert len(set(dict(pairs).values())) == 2
