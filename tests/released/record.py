"""Record what a release promises: python tests/released/record.py tests/released/NAME.json

That is the `__all__` of each package that the manual imports from, the members that it names,
every command and flag, and the columns and keys of the commands' output.
"""

import contextlib
import csv
import importlib
import inspect
import json
import random
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import typer

import deciban
from deciban import authorship, cli

ROOT = Path(__file__).parents[2]
TICKETS = ROOT / "examples" / "tickets.csv"

#: Run in order, in a folder that `prepare` has filled. Each prints CSV or JSON.
COMMANDS = [
    "predict plain.deciban tickets.csv",
    "predict tuned.deciban tickets.csv --keep id --reasons 2 --prefix x_",
    "predict tuned.deciban tickets.csv --top 2 --min-confidence 0.9",
    "predict tuned.deciban --text charged --format jsonl",
    "explain tuned.deciban tickets.csv --json",
    "explain plain.deciban --json",
    "inspect plain.deciban --json",
    "inspect tuned.deciban --json",
    "evaluate tickets.csv --target team --plain --folds 2 --json",
    "evaluate tickets.csv --model tuned.deciban --json",
    "bayes --likelihood sick=1 --likelihood well=0.1 --json",
    "authors attribute known known/ann/0.txt --json",
    "authors evaluate known --folds 2 --json",
]


def prepare():
    """Fill the working folder for the commands, and give an object of each class of result."""
    Path("tickets.csv").write_bytes(TICKETS.read_bytes())
    plain = deciban.NaiveBayes().fit("tickets.csv", "team")
    tuned = deciban.TunedNaiveBayes().fit("tickets.csv", "team")
    plain.save("plain.deciban")
    tuned.save("tuned.deciban")
    draw = random.Random(0).choices
    for author, habit in [("ann", "whilst"), ("bob", "upon")]:
        Path("known", author).mkdir(parents=True)
        for work in range(4):
            words = draw(f"the of and to a in that it {habit}".split(), k=1000)
            Path("known", author, f"{work}.txt").write_text(" ".join(words))
    rows = deciban.read("tickets.csv")
    result, why = deciban.evaluate(plain, rows), tuned.explain(dict.fromkeys(tuned.kinds_))
    attributor = authorship.Attributor().fit("known")
    answer = attributor.attribute(" ".join(words))
    return {
        "read": rows,
        "fitted NaiveBayes": plain,
        "fitted TunedNaiveBayes": tuned,
        "explanation": why,
        "evidence": why.evidence[0],
        "ranked column": tuned.rank_columns()[0],
        "marker": tuned.strongest()[0],
        "evaluation": result,
        "baseline": result.baseline,
        "class measures": result.per_class["sales"],
        "predictions": result.predictions,
        "fitted Attributor": attributor,
        "attribution": answer,
        "rolling": answer.rolling,
    }


def arguments(function):
    """[name, how it is passed, the default's spelling or None] for each argument."""
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def commands(group=None, path=""):
    """Each command's arguments in order, and its flags, with how each is given."""
    group = group or typer.main.get_command(cli.app)
    found = {path.strip() or "deciban": {"arguments": [], "flags": {}}}
    for own in found.values():
        for p in group.params:
            if p.param_type_name == "argument":
                own["arguments"].append({"required": p.required, "many": p.nargs != 1})
                continue
            how = {"switch": p.is_flag, "many": p.multiple, "required": p.required}
            own["flags"] |= dict.fromkeys([*p.opts, *p.secondary_opts], how)
    for name, command in getattr(group, "commands", {}).items():
        found |= commands(command, f"{path} {name}")
    return found


def layout(output):
    """The header of a CSV, or the path of every key in JSON."""
    if output[0] not in "[{":
        return next(csv.reader(output.splitlines()))
    return sorted(set(_paths(json.loads(output))))


def _paths(value, path=""):
    for item in value if isinstance(value, list) else ():
        yield from _paths(item, f"{path}[]")
    for key, item in value.items() if isinstance(value, dict) else ():
        yield f"{path}.{key}"
        yield from _paths(item, f"{path}.{key}")


def _names(manual, named):
    found = {}
    imported = re.findall(r"^from (deciban\S*) import|`(deciban\.\w+\.\w+)`", manual, re.M)
    for path in sorted({"deciban", *(a or b for a, b in imported)}):
        module = importlib.import_module(path)
        own = [n for n, x in vars(module).items() if getattr(x, "__module__", None) == path]
        for name in getattr(module, "__all__", [n for n in own if n[0] != "_"]):
            thing = getattr(module, name)
            members = named & set(dir(thing)) if inspect.isclass(thing) else ()
            for member, value in [("", thing), *((f".{m}", getattr(thing, m)) for m in members)]:
                is_error = inspect.isclass(value) and issubclass(value, BaseException)
                takes = arguments(value) if callable(value) and not is_error else None
                found[f"{path}:{name}{member}"] = takes
    return dict(sorted(found.items()))


def _run(command):
    line = [sys.executable, "-m", "deciban", *shlex.split(command)]
    return subprocess.run(line, capture_output=True, text=True, check=True).stdout


def record():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    manual = "\n".join(page.read_text("utf-8") for page in pages if page.stem != "architecture")
    code = " ".join(re.findall(r"```python.*?```|(?<!`)`[^`\n]+`", manual, re.S))
    named = set(re.findall(r"\b[a-z]\w*", code))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return {
            "names": _names(manual, named),
            "results": {
                name: sorted(member for member in named if hasattr(result, member))
                for name, result in prepare().items()
            },
            "commands": commands(),
            "outputs": {command: layout(_run(command)) for command in COMMANDS},
        }


if __name__ == "__main__":
    parts = [
        f'"{part}": {{\n'
        + ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        + "\n}"
        for part, entries in record().items()
    ]
    Path(sys.argv[1]).write_text("{\n" + ",\n".join(parts) + "\n}\n")
