"""Pages in real browsers: Chromium and Firefox behind the same few actions."""

import re
import shutil
import time
from contextlib import ExitStack
from importlib.resources import files

import pytest


class Page:
    """What a person does to a page. Each browser gives `run`, `press`, `type` and `click`."""

    def text(self, selector):
        return self.run(f"return document.querySelector({selector!r})?.textContent ?? ''")

    def count(self, selector):
        return self.run(f"return document.querySelectorAll({selector!r}).length")

    def wait(self, selector, text=""):
        """Until a visible element has this text."""
        found = f"[...document.querySelectorAll({selector!r})]"
        has = f"x.checkVisibility() && x.textContent.includes({text!r})"
        deadline = time.monotonic() + 90
        while not self.run(f"return {found}.some((x) => {has})"):
            assert time.monotonic() < deadline, (selector, text, self.text("main")[:2000])
            time.sleep(0.05)

    def select(self, selector, text):
        self.run(
            f"const x = document.querySelector({selector!r});"
            f"x.selectedIndex = [...x.options].findIndex((o) => o.text.startsWith({text!r}));"
            "for (const name of ['input', 'change'])"
            "  x.dispatchEvent(new Event(name, { bubbles: true }));"
        )

    def faults(self, width):
        """What axe-core finds wrong, and whatever is too wide or too small."""
        self.run(files("axe_playwright_python").joinpath("axe.min.js").read_text("utf-8"))
        found = self.run(
            "const { passes, violations } = await axe.run();"
            "const small = [...document.querySelectorAll('body *')].filter((x) =>"
            "  x.checkVisibility() && parseFloat(getComputedStyle(x).fontSize) < 11);"
            "return { passes: passes.map((x) => x.id), width: innerWidth,"
            "  overflow: document.documentElement.scrollWidth - innerWidth,"
            "  faults: [...violations.map((x) => [x.id, x.nodes[0].html]),"
            "    ...small.map((x) => x.outerHTML)] };"
        )
        assert "color-contrast" in found["passes"] and found["width"] == width
        return found["faults"] + ["it scrolls sideways"] * (found["overflow"] > 0)


class Chromium(Page):
    def __init__(self, browser, stack, url, width, dark):
        size, scheme = {"width": width, "height": 800}, "dark" if dark else "light"
        context = browser.new_context(viewport=size, color_scheme=scheme, has_touch=width < 500)
        self.page, faults = stack.enter_context(context).new_page(), []
        own = (f"{url}/", "data:", "file:")
        self.page.on("request", lambda x: x.url.startswith(own) or faults.append(x.url))
        self.page.on("pageerror", lambda error: faults.append(str(error)))
        stack.callback(lambda: faults and pytest.fail(f"The page went wrong: {faults}"))
        self.page.set_default_timeout(120_000)
        self.page.goto(url)
        self.type, self.click = self.page.keyboard.type, self.page.click

    def run(self, script):
        return self.page.evaluate(f"async () => {{ {script}\n}}")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def double_click(self, selector):
        self.page.dblclick(selector, delay=40)


class Firefox(Page):
    def __init__(self, client, stack, url, width, dark):
        self.client = client
        client.set_pref("layout.css.prefers-color-scheme.content-override", int(not dark))
        # A window cannot be as narrow as a phone, but the page inside it can.
        with client.using_context("chrome"):
            client.execute_script(
                f"Object.assign(gBrowser.selectedBrowser.style, {{ minWidth: '{width}px', "
                f"maxWidth: '{width}px' }})"
            )
        client.navigate(url)
        stack.callback(client.navigate, "about:blank")

    def run(self, script):
        return self.client.execute_script(f"return (async () => {{ {script}\n}})()", sandbox=None)

    def press(self, *keys):
        from marionette_driver.keys import Keys

        actions = self.client.actions.sequence("key", "keyboard")
        for key in keys:
            name = re.sub("(?<=.)(?=[A-Z])", "_", key).upper()
            actions.send_keys(key if len(key) == 1 else getattr(Keys, name))
        actions.perform()

    def type(self, text):
        self.press(*text)

    def click(self, selector):
        self.client.find_element("css selector", selector).click()

    def double_click(self, selector):
        target = self.client.find_element("css selector", selector)
        mouse = self.client.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.click(target).pause(40).click().perform()


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    from marionette_driver.marionette import Marionette

    path = shutil.which("firefox-esr") or shutil.which("firefox")
    assert path, "These tests need firefox-esr or firefox on PATH."
    folder = tmp_path_factory.mktemp("firefox")
    files = {"workspace": str(folder), "gecko_log": str(folder / "gecko.log")}
    client = Marionette(bin=path, app="fxdesktop", port=0, headless=True, **files)
    client.start_session()
    client.timeout.script = 120
    client.set_window_rect(width=1300, height=900)
    yield client
    client.cleanup()


@pytest.fixture(params=["chromium", "firefox"])
def open_url(request):
    """open_url(url, width, dark) gives a `Page`, in each browser."""
    sort, fixture = (Firefox, "firefox") if request.param == "firefox" else (Chromium, "browser")
    program = request.getfixturevalue(fixture)
    with ExitStack() as stack:
        yield lambda url, width=1100, dark=False: sort(program, stack, url, width, dark)
