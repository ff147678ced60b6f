import shutil

import pytest

# Without these, Chromium itself looks for updates and the like.
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "These tests need chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def open_page(browser):
    """Opens a file. The test fails if the page asks for anything else, or logs an error."""
    context, faults = browser.new_context(offline=True, timezone_id="Asia/Kolkata"), []

    def open_(path):
        page = context.new_page()
        own = (path.as_uri(), "data:")
        page.on("request", lambda x: x.url.startswith(own) or faults.append(x.url))
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.goto(path.as_uri())
        return page

    yield open_
    context.close()
    assert faults == []
