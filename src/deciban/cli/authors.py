"""deciban authors attribute, and deciban authors evaluate"""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from deciban.cli.groups import expanded
from deciban.cli.options import Json, check_output
from deciban.cli.terminal import count, note, say_json
from deciban.errors import DecibanError, DecibanWarning, listing
from deciban.store.archive import SUFFIX
from deciban.tables import Notes

# The library is imported inside the commands, because it loads scipy.
if TYPE_CHECKING:
    from deciban.authorship import Attributor, Corpus

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Find out who wrote a text.")

_KNOWN = "A folder with a subfolder of .txt files per author, or a table of authors and texts."
_FEATURES = (
    "Feature sets joined by +: words, bigrams, punctuation, mfw, cw, cng, and for English fw, pos, "
    "sfl.  [default: words+bigrams+punctuation]"
)
_LEARNERS = "ridge, nb, tree, winnow, bmr, svm, delta or cosine.  [default: ridge]"


@dataclass(frozen=True)
class Texts:
    """How to read KNOWN."""

    author: Annotated[
        list[str] | None, Option(metavar="NAME", help="Use only this author. May be repeated.")
    ] = None
    author_column: Annotated[str, Option(metavar="COL", help="A table's authors.")] = "author"
    text_column: Annotated[str, Option(metavar="COL", help="A table's texts.")] = "text"
    work_column: Annotated[
        str | None, Option(metavar="COL", help="The works that a table's rows are parts of.")
    ] = None
    encoding: Annotated[str, Option(metavar="NAME", help="The texts' encoding.")] = "utf-8"

    def read(self, known: Path, disputed: list[Path]) -> "Corpus":
        from deciban.authorship import read_corpus

        corpus = read_corpus(
            known,
            encoding=self.encoding,
            author_column=self.author_column,
            text_column=self.text_column,
            work_column=self.work_column,
            leave_out=disputed,
        )
        return corpus.only(self.author) if self.author else corpus


@dataclass(frozen=True)
class Method:
    """What to count, and how to learn from it."""

    features: Annotated[list[str] | None, Option(metavar="SETS", help=_FEATURES)] = None
    learner: Annotated[list[str] | None, Option(metavar="NAME", help=_LEARNERS)] = None
    passage_words: Annotated[
        int | None, Option(metavar="N", help="The length of a passage.  [default: 500]")
    ] = None
    function_words: Annotated[
        Path | None, Option(metavar="FILE", help="Your own list for the set fw.")
    ] = None
    trees: Annotated[Path | None, Option(metavar="FILE", help="Your own for the set sfl.")] = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value not in (None, [])}

    def attributor(self, *, for_grid: bool = False) -> "Attributor":
        from deciban.authorship import Attributor

        given = self.given()
        if self.learner:
            if len(self.learner) > 1 and not for_grid:
                raise DecibanError("Give one --learner, or compare several with evaluate --grid.")
            given["learner"] = self.learner[0]
        return Attributor(**given)


def attribute(
    *,
    known: Annotated[Path, Argument(metavar="KNOWN", help=f"{_KNOWN} Or a file from --save.")],
    disputed: Annotated[
        list[Path] | None, Argument(metavar="DISPUTED", help="Text files, folders or tables.")
    ] = None,
    top: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Features to show.  [default: 10; 0 for several texts]"),
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write a page.")] = None,
    save: Annotated[
        Path | None, Option(metavar=f"FILE{SUFFIX}", help="Save the attributor, to use as KNOWN.")
    ] = None,
    as_json: Json = False,
    method: Method,
    texts: Texts,
) -> None:
    """Say who wrote each text, how surely, and on what evidence.

    \b
    Example:
      deciban authors attribute known/ letter.txt --report letter.html
    """
    from deciban.authorship.files import read_disputed
    from deciban.authorship.passages import has_words
    from deciban.cli.authors_printing import say_attributions

    disputed = disputed or []
    if not disputed and (report or not save):
        raise DecibanError("Name the disputed texts after KNOWN, or only train, with --save FILE.")
    if save and save.suffix != SUFFIX:
        raise DecibanError(f"--save names {str(save)!r}. End the name in {SUFFIX}.")
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise DecibanError(f"--report names {str(report)!r}. End the name in .html.")
    for output in report, save:
        check_output(output, known, *disputed)
    notes = Notes()
    by_name = read_disputed(disputed, notes, texts.encoding, texts.text_column)
    if by_name and not any(map(has_words, by_name.values())):
        raise DecibanError(f"There are no words in {next(iter(by_name))}. Give another text.")
    attributor = _attributor(known, disputed, method, texts)
    note(*notes.messages(), *attributor.notes_)
    works = count(attributor.model_.extents[:, 0].sum(), "work")
    note(f"Learned from {works} by {listing(attributor.model_.classes, most=12)}.")
    if save:
        attributor.save(save)
        note(f"Saved {save}. Give it in place of KNOWN.")
    answers = {
        name: attributor.attribute(text, 10 if top is None else top)
        for name, text in by_name.items()
    }
    note(*(f"{name}: {line}" for name, answer in answers.items() for line in answer.notes))
    if report:
        from deciban.authorship.report import write_report

        write_report(report, attributor, answers)
        note(f"Wrote {report}.")
    if as_json:
        say_json([{"text": name, **answer.to_dict()} for name, answer in answers.items()])
    elif answers:
        say_attributions(answers, in_full=len(answers) == 1 or bool(top))


def _attributor(known: Path, disputed: list[Path], method: Method, texts: Texts) -> "Attributor":
    from deciban.authorship import Attributor

    if known.suffix != SUFFIX:
        with warnings.catch_warnings(action="ignore", category=DecibanWarning):
            return method.attributor().fit(texts.read(known, disputed))
    if given := [*method.given(), *["author"] * bool(texts.author)]:
        raise DecibanError(
            f"{known} is already trained, so --{given[0].replace('_', '-')} cannot apply. "
            "Leave it out, or give the known texts instead."
        )
    return Attributor.load(known)


def evaluate(
    *,
    known: Annotated[Path, Argument(metavar="KNOWN", help=_KNOWN)],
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
    from deciban.cli.authors_printing import say_evaluation, say_grid

    if known.suffix == SUFFIX:
        raise DecibanError(f"{known} holds no texts to hold out. Give the known texts instead.")
    if plot and not (grid and plot.suffix.lower() in (".png", ".svg", ".pdf")):
        raise DecibanError("--plot draws the grid. Add --grid, and name a .png, .svg or .pdf file.")
    check_output(plot, known)
    options: dict[str, Any] = {} if folds is None else {"folds": folds}
    if grid:
        chosen = {"feature_sets": method.features, "learner_names": method.learner}
        options |= {name: values for name, values in chosen.items() if values}
    measure = authorship.grid if grid else authorship.evaluate
    with warnings.catch_warnings(action="ignore", category=DecibanWarning):
        found = measure(method.attributor(for_grid=grid), texts.read(known, []), **options)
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


app.command()(expanded(attribute))
app.command()(expanded(evaluate))
