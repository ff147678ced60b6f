"""The examples in the README and the docs run, and their links lead somewhere.

A page's `python` and `sh` blocks run in order, in one folder. A `bash` block needs the reader's own
files, a download or a server, so only its commands and flags are checked. The released manual
is held to the same, so that a program which followed it keeps working.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from deciban import TunedNaiveBayes
from deciban.cli import application

ROOT = Path(__file__).parents[1]
PAGES = [
    *(ROOT / f"{name}.md" for name in ("README", "CONTRIBUTING", "CHANGELOG")),
    *sorted((ROOT / "docs").glob("*.md")),
]
NEEDS_AN_ENGINE = re.compile(
    r"^(?:from|import) (?:pyspark|dask|distributed|psycopg)|meaning=True|--meaning", re.MULTILINE
)
COMMANDS = typer.main.get_command(application())

#: What the changelog tells users of the released manual to change.
UPGRADE_STEPS = {
    " --dialect": "",
    'partial_fit("tickets.csv", "team")\nprint(model.notes_[-1])': (
        'partial_fit("tickets.csv", "team", again=True)'
    ),
}


def blocks(text, languages):
    return re.findall(rf"^```({languages})\n(.*?)^```", text, re.M | re.S)


def manuals():
    """The text of each page by its name, and of each released page whose examples differ."""
    texts = {page.name: page.read_text("utf-8") for page in PAGES}
    released = (ROOT / "tests" / "released-manual.txt").read_text("utf-8")
    for old, new in UPGRADE_STEPS.items():
        released = released.replace(old, new)
    for name, text in re.findall(r"^=== ([^\n]*)(.*?)(?=^=== |\Z)", released, re.M | re.S):
        if blocks(text, "python|sh|bash") != blocks(texts.get(name, ""), "python|sh|bash"):
            texts[f"released-{name.removesuffix('.md')}"] = text
    return texts


TEXTS = manuals()


def lines(code):
    return code.replace("\\\n", " ").splitlines()


def with_examples():
    for page, text in TEXTS.items():
        if code := "\n".join(code for _, code in blocks(text, "python|sh")):
            yield pytest.param(
                page, marks=[pytest.mark.engines] * bool(NEEDS_AN_ENGINE.search(code))
            )


@pytest.fixture(scope="module")
def model():
    return TunedNaiveBayes().fit(ROOT / "examples" / "tickets.csv", "team")


@pytest.fixture
def examples(tickets, model):
    """What the pages take as given: the example, with its folder and without, a model and rows."""
    Path("examples").symlink_to(".")
    model.save("tickets.deciban")
    header, *rows = tickets.read_text().splitlines(keepends=True)
    later = (row.replace(",2025-", ",2026-") for row in rows[-200:])
    Path("new.csv").write_text("".join([header, *later]))


@pytest.mark.parametrize("page", list(with_examples()))
def test_examples_run(page, examples, deciban):
    namespace = {"__name__": "__main__"}
    for language, code in blocks(TEXTS[page], "python|sh"):
        if language == "python":
            exec(compile(code, page, "exec"), namespace)
            continue
        for line in lines(code):
            if line.startswith("deciban "):
                ran = deciban(*shlex.split(line, comments=True)[1:])
                assert ran.status == 0, (line, ran.err)
            else:
                assert not re.match(r"pip|make|curl", line), f"Put {line!r} in a bash block."
                subprocess.run(line, shell=True, check=True)


@pytest.mark.parametrize("page", TEXTS)
def test_commands_and_flags_exist(page):
    shown = [line for _, code in blocks(TEXTS[page], "bash|sh") for line in lines(code)]
    shown += re.findall(r"`(deciban [^`]*)`", TEXTS[page])
    for words in (line.split("#")[0].split() for line in shown if line.startswith("deciban ")):
        command, words = COMMANDS, words[1:]
        while words and hasattr(command, "commands") and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        known = {flag for p in command.params for flag in (*p.opts, *p.secondary_opts)}
        assert {word for word in words if re.fullmatch(r"--?[a-z][\w-]*", word)} <= known | {
            "--help"
        }


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_tutorials_server_answers_and_learns(examples):
    *_, (_, start), (_, calls) = blocks(TEXTS["tutorial.md"], "bash")
    command = [sys.executable, "-m", *shlex.split(start), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"127\.0\.0\.1:\d+", server.stderr.readline())[0]
            calls = calls.replace("127.0.0.1:8000", address).replace("curl", "curl -fsw '\\n'")
            direct = os.environ | {"no_proxy": "*"}
            answers = subprocess.check_output(["sh", "-ec", calls], env=direct).splitlines()
        finally:
            server.terminate()
    predicted, learned = map(json.loads, answers)
    assert predicted["predictions"][0]["prediction"] == "billing" and learned["rows"] == 1


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", PAGES[0].read_text("utf-8")))
    assert linked == {page.name for page in PAGES[3:]}


def test_the_map_of_the_code_has_every_package():
    named = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text("utf-8"), re.M)
    assert set(named) == {p.parent.name for p in (ROOT / "src/deciban").glob("*/__init__.py")}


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
