"""A program written against any release still runs. record.py wrote down each one's surface."""

import contextlib
import json
import pkgutil
import runpy
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest

HERE = Path(__file__).parent
now = SimpleNamespace(**runpy.run_path(str(HERE / "record.py")))
RELEASES = [json.loads(path.read_text()) for path in sorted(HERE.glob("*.json"))]

pytestmark = pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")


def released(part):
    cases = [pytest.param(*entry, id=entry[0]) for one in RELEASES for entry in one[part].items()]
    assert cases
    return pytest.mark.parametrize(("name", "then"), cases)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("released")):
        yield now.prepare()


def broken_calls(then, present):
    """The arguments over which a call that suited `then` would fail or change its meaning."""
    by_name = {name: (at, kind, default) for at, (name, kind, default) in enumerate(present)}
    for at, (name, kind, default) in enumerate(then):
        new_at, new_kind, new_default = by_name.pop(name, (None, None, None))
        moved = (new_at, new_kind) != (at, kind) and "POSITIONAL" in kind
        if new_at is None or moved or default not in (None, new_default):
            yield name
    for name, (_, kind, default) in by_name.items():
        if default is None and not kind.startswith("VAR_"):
            yield name


@pytest.mark.parametrize(
    ("changed", "broken"),
    [
        (lambda a, b=1, new=0, *, other=0, c=2: 0, []),
        (lambda a, b=1: 0, ["c"]),
        (lambda a, new=0, b=1, *, c=2: 0, ["b"]),
        (lambda a, *, b=1, c=2: 0, ["b"]),
        (lambda a, b=1, *, c=3: 0, ["c"]),
        (lambda a, b=1, *, c=2, new: 0, ["new"]),
    ],
)
def test_the_guard_tells_an_addition_from_a_break(changed, broken):
    then = now.arguments(lambda a, b=1, *, c=2: 0)
    assert list(broken_calls(then, now.arguments(changed))) == broken


@released("names")
def test_a_name_takes_the_arguments_that_it_took(name, then):
    thing = pkgutil.resolve_name(name)
    assert then is None or not list(broken_calls(then, now.arguments(thing)))


@released("results")
def test_a_result_has_its_fields(name, then, results):
    assert [field for field in then if not hasattr(results[name], field)] == []


@pytest.fixture(scope="module")
def commands():
    return now.commands()


@released("commands")
def test_a_command_takes_its_arguments_and_flags(name, then, commands):
    arguments, flags = commands[name]["arguments"], commands[name]["flags"]
    pairs = [*zip(then["arguments"], arguments[: len(then["arguments"])], strict=True)]
    pairs += [(how, flags[flag]) for flag, how in then["flags"].items()]
    for old, new in pairs:
        assert new.get("switch") == old.get("switch")
        assert new["many"] >= old["many"] and new["required"] <= old["required"]
    added = [how for flag, how in flags.items() if flag not in then["flags"]]
    assert not any(how["required"] for how in added + arguments[len(then["arguments"]) :])


@released("outputs")
def test_an_output_keeps_its_columns(name, then, results, deciban):
    ran = deciban(*shlex.split(name))
    assert ran.status == 0, ran.err
    found = now.layout(ran.out)
    if ran.out[0] in "[{":
        assert set(then) - set(found) == set()
    else:
        assert found[: len(then)] == then
