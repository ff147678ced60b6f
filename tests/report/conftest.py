import pytest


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
