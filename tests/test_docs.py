"""The examples in the README and the docs run, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS_AN_ENGINE = re.compile(
    r"^(?:from|import) (?:pyspark|dask|distributed|psycopg)|meaning=True", re.MULTILINE
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def with_python():
    for page in PAGES:
        if code := "\n".join(blocks(page, "python")):
            marks = [pytest.mark.engines] if NEEDS_AN_ENGINE.search(code) else []
            yield pytest.param(page, id=page.name, marks=marks)


@pytest.fixture
def examples(tickets):
    """The pages name the example both with its folder and without."""
    Path("examples").symlink_to(".")


@pytest.mark.parametrize("page", list(with_python()))
def test_python_examples_run(page, examples):
    namespace = {"__name__": "__main__"}
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), namespace)
    assert len(namespace) > 2


def test_the_commands_of_the_readme_succeed(examples, deciban):
    lines = [line for code in blocks(PAGES[0], "sh") for line in code.splitlines()]
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("deciban ")]
    assert commands
    for command in commands:
        ran = deciban(*command[1:])
        assert ran.status == 0, (command, ran.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.M | re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            slugs = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert anchor in slugs, f"{path}#{anchor}"
