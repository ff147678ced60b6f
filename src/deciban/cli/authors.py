"""deciban authors attribute, verify, evaluate and explore"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from deciban.cli.authors_options import (
    KNOWN,
    Background,
    Disputed,
    Method,
    Output,
    Selection,
    Texts,
    check_report,
)
from deciban.cli.groups import expanded
from deciban.cli.help import Command, Group
from deciban.cli.options import Json, check_output
from deciban.cli.terminal import count, note, say_json
from deciban.errors import DecibanError, DecibanWarning, listing
from deciban.store.archive import SUFFIX
from deciban.tables import Notes

# The library is imported inside the commands, because it loads scipy.
if TYPE_CHECKING:
    from deciban.authorship import Attribution, Attributor, Corpus

app = typer.Typer(
    cls=Group, no_args_is_help=True, rich_markup_mode=None, help="Find out who wrote a text."
)

_SAVED = "Or a file from --save."


def attribute(
    *,
    known: Annotated[Path, Argument(metavar="KNOWN", help=f"{KNOWN} {_SAVED}")],
    disputed: Disputed = None,
    background: Background = None,
    output: Output,
    as_json: Json = False,
    method: Method,
    texts: Texts,
) -> None:
    """Say who wrote each text, how surely, and on what evidence.

    \b
    Example:
      deciban authors attribute known/ letter.txt --background others/ --report letter.html
    """
    from deciban.cli.authors_printing import say_attributions

    paths = disputed or []
    by_name = _disputed(paths, texts, output, known, background)
    attributor = _attributor(
        known,
        background,
        method,
        texts,
        lambda: (
            texts.candidates(known, paths),
            texts.read(background, paths) if background else None,
        ),
    )
    answers = _answers(attributor, by_name, output)
    if as_json:
        say_json([{"text": name, **answer.to_dict()} for name, answer in answers.items()])
    elif answers:
        say_attributions(answers, in_full=len(answers) == 1 or bool(output.top))


def verify(
    *,
    known: Annotated[
        Path,
        Argument(
            metavar="KNOWN",
            help=f"A folder of one author's works, or of several authors' with --author. {_SAVED}",
        ),
    ],
    disputed: Disputed = None,
    background: Background = None,
    output: Output,
    as_json: Json = False,
    method: Method,
    texts: Texts,
) -> None:
    """Say whether one author wrote each text, and how often that answer errs.

    \b
    Examples:
      deciban authors verify known/austen/ letter.txt --background others/
      deciban authors verify known/ letter.txt --author austen
    """
    from deciban.cli.authors_printing import say_verifications

    paths = disputed or []
    by_name = _disputed(paths, texts, output, known, background)
    attributor = _attributor(
        known, background, method, texts, lambda: _claim(known, background, paths, texts)
    )
    if len(attributor.classes_) > 1:
        raise DecibanError(f"{known} was trained on several candidates. Give it to attribute.")
    answers = _answers(attributor, by_name, output)
    if as_json:
        say_json(
            [
                {"text": name, "verified": answer.author is not None, **answer.to_dict()}
                for name, answer in answers.items()
            ]
        )
    elif answers:
        say_verifications(answers, in_full=len(answers) == 1 or bool(output.top))


def _claim(
    known: Path, background: Path | None, disputed: list[Path], texts: Texts
) -> tuple["Corpus", "Corpus"]:
    """The one candidate's works, and everybody else's."""
    from deciban.authorship.corpus import joined
    from deciban.authorship.exploring.texts import read_texts

    if texts.author or not known.is_dir():
        everybody = texts.read(known, disputed)
    else:
        everybody = read_texts([known], texts.encoding, leave_out=disputed)
        # Loose files show that this is one author's own folder, whatever they are called.
        if any(file.is_file() for file in known.glob("*.txt")):
            names = set(everybody.authors)
            name = names.pop() if len(names) == 1 else None
            everybody = replace(
                everybody, authors=[name or known.resolve().name for _ in everybody.texts]
            )
    claimed = texts.author or list(dict.fromkeys(everybody.authors))
    if len(claimed) != 1:
        raise DecibanError(
            f"Verifying is about one author, not {listing(claimed)}. Name one with --author."
        )
    others = [
        everybody.without(claimed),
        *([texts.read(background, disputed)] if background else []),
    ]
    if not any(corpus.texts for corpus in others):
        raise DecibanError(
            "Verifying needs other authors to compare with. Give their works with --background."
        )
    return everybody.only(claimed), joined(others)


def _disputed(
    paths: list[Path], texts: Texts, output: Output, *inputs: Path | None
) -> dict[str, str]:
    from deciban.authorship.files import read_disputed
    from deciban.authorship.passages import has_words

    if not paths and (output.report or not output.save):
        raise DecibanError("Name the disputed texts after KNOWN, or only train, with --save FILE.")
    output.check(*inputs, *paths)
    notes = Notes()
    by_name = read_disputed(paths, notes, texts.encoding, texts.text_column)
    if by_name and not any(map(has_words, by_name.values())):
        raise DecibanError(f"There are no words in {next(iter(by_name))}. Give another text.")
    note(*notes.messages())
    return by_name


def _attributor(
    known: Path,
    background: Path | None,
    method: Method,
    texts: Texts,
    read: Callable[[], tuple["Corpus", "Corpus | None"]],
) -> "Attributor":
    """The saved one, or one trained on the candidates and the background that `read` gives."""
    from deciban.authorship import Attributor

    if known.suffix != SUFFIX:
        candidates, others = read()
        with warnings.catch_warnings(action="ignore", category=DecibanWarning):
            return method.attributor().fit(candidates, background=others)
    if given := [
        *method.given(),
        *["author"] * bool(texts.author),
        *["background"] * bool(background),
    ]:
        raise DecibanError(
            f"{known} is already trained, so --{given[0].replace('_', '-')} cannot apply. "
            "Leave it out, or give the known texts instead."
        )
    return Attributor.load(known)


def _answers(
    attributor: "Attributor", by_name: dict[str, str], output: Output
) -> dict[str, "Attribution"]:
    """Attribute the texts, tell the notes, and write the files."""
    model = attributor.model_
    own, others = (
        count(n.sum(), "work")
        for n in (model.extents[: len(model.classes), 0], model.extents[len(model.classes) :, 0])
    )
    beside = f", beside a background of {others} by {count(len(model.background), 'author')}"
    note(*attributor.notes_)
    note(f"Learned from {own} by {listing(model.classes, 12)}{beside * bool(model.background)}.")
    if output.save:
        attributor.save(output.save)
        note(f"Saved {output.save}. Give it in place of KNOWN.")
    top = 10 if output.top is None else output.top
    answers = {name: attributor.attribute(text, top) for name, text in by_name.items()}
    note(*(f"{name}: {line}" for name, answer in answers.items() for line in answer.notes))
    if output.report:
        from deciban.authorship.report import write_report

        write_report(output.report, attributor, answers)
        note(f"Wrote {output.report}.")
    return answers


def evaluate(
    *,
    known: Annotated[Path, Argument(metavar="KNOWN", help=KNOWN)],
    folds: Annotated[
        int | None,
        Option(metavar="N", help="The most groups of works.  [default: 10; 3 with --grid]"),
    ] = None,
    grid: Annotated[
        bool, Option("--grid", help="Try each --features with each --learner; by default, all.")
    ] = False,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the grid in a .png, .svg or .pdf file.")
    ] = None,
    background: Background = None,
    as_json: Json = False,
    method: Method,
    texts: Texts,
) -> None:
    """Measure how well the known authors are told apart. Whole works are held out.

    \b
    Example:
      deciban authors evaluate known/ --grid --plot grid.png
    """
    from deciban import authorship
    from deciban.authorship.learners import LEARNERS
    from deciban.cli.authors_printing import say_evaluation, say_grid

    if known.suffix == SUFFIX:
        raise DecibanError(f"{known} holds no texts to hold out. Give the known texts instead.")
    if plot and not (grid and plot.suffix.lower() in (".png", ".svg", ".pdf")):
        raise DecibanError("--plot draws the grid. Add --grid, and name a .png, .svg or .pdf file.")
    if grid and background:
        raise DecibanError("The grid compares the known authors alone. Leave --background out.")
    check_output(plot, known)
    options: dict[str, Any] = {} if folds is None else {"folds": folds}
    if background:
        options["background"] = texts.read(background, [])
    if grid:
        chosen = {
            "feature_sets": method.features,
            "learner_names": method.learner or list(LEARNERS),
        }
        options |= {name: values for name, values in chosen.items() if values}
    measure = authorship.grid if grid else authorship.evaluate
    with warnings.catch_warnings(action="ignore", category=DecibanWarning):
        found = measure(method.attributor(for_grid=grid), texts.candidates(known, []), **options)
    note(*found.notes)
    if as_json:
        say_json(found.to_dict())
    elif isinstance(found, authorship.Grid):
        say_grid(found)
    else:
        say_evaluation(found)
    if plot and isinstance(found, authorship.Grid):
        from deciban.authorship.plots import draw_grid

        draw_grid(plot, found)
        note(f"Wrote {plot}.")


def explore(
    *,
    paths: Annotated[list[Path], Argument(metavar="TEXTS", help="Text files, folders or tables.")],
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a page with the trees and PCA.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FOLDER", help="Write that page, tables and pictures."),
    ] = None,
    as_json: Json = False,
    features: Annotated[
        str, Option(metavar="SETS", help="mfw for words, mfc for characters, or others.")
    ] = "mfw",
    selection: Selection,
    distance: Annotated[str, Option(metavar="NAME", help="cosine, burrows or eder.")] = "cosine",
    linkage: Annotated[
        str, Option(metavar="NAME", help="ward, average, complete or single.")
    ] = "ward",
    strength: Annotated[
        float, Option(metavar="SHARE", help="The trees that a group of the consensus needs.")
    ] = 0.5,
    text_column: Annotated[str, Option(metavar="COL", help="A table's texts.")] = "text",
    encoding: Annotated[str, Option(metavar="NAME", help="The texts' encoding.")] = "utf-8",
) -> None:
    """Compare texts by distances, trees and PCA. No authors are needed.

    \b
    Example:
      deciban authors explore novels/ --most-frequent 500 --culling 50 -o results/
    """
    from deciban import authorship
    from deciban.authorship.exploring.texts import read_texts
    from deciban.cli.authors_printing import say_exploration

    check_report(report, *paths)
    if output and (output.is_file() or not output.parent.is_dir()):
        raise DecibanError(f"{output} cannot be made a folder. Give another path with -o.")
    method = {"features": features, "distance": distance, "linkage": linkage, "strength": strength}
    with warnings.catch_warnings(action="ignore", category=DecibanWarning):
        corpus = read_texts(paths, encoding, text_column)
        found = authorship.explore(corpus, **method, **selection.options())  # type: ignore[arg-type]
    note(*found.notes)
    if output:
        authorship.write_exploration_files(output, found)
    for page in filter(None, [report, output and output / "index.html"]):
        authorship.write_exploration(page, found)
        note(f"Wrote {page}{', with tables and pictures beside it' * (page != report)}.")
    if as_json:
        say_json(found.to_dict())
    else:
        say_exploration(found, with_hint=not (report or output))


for command in attribute, verify, evaluate, explore:
    app.command(cls=Command)(expanded(command))
