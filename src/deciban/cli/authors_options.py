"""The options that the commands under deciban authors share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from deciban.cli.options import check_output
from deciban.errors import DecibanError
from deciban.store.archive import SUFFIX

if TYPE_CHECKING:
    from deciban.authorship import Attributor, Corpus

KNOWN = "A folder with a subfolder of .txt files per author, or a table of authors and texts."
_FEATURES = (
    "Feature sets joined by +: words, bigrams, punctuation, mfw, mfc, cw, cng, and for English "
    "fw, pos, sfl.  [default: words+bigrams+punctuation]"
)
_LEARNERS = "ridge, nb, tree, c45, winnow, bmr, svm, delta or cosine.  [default: ridge]"

Disputed = Annotated[
    list[Path] | None, Argument(metavar="DISPUTED", help="Text files, folders or tables.")
]
Background = Annotated[
    Path | None,
    Option(metavar="PATH", help="Works by other authors, laid out like KNOWN, as outsiders."),
]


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

    def candidates(self, known: Path, disputed: list[Path]) -> "Corpus":
        corpus = self.read(known, disputed)
        return corpus.only(self.author) if self.author else corpus

    def read(self, known: Path, disputed: list[Path]) -> "Corpus":
        from deciban.authorship import read_corpus

        return read_corpus(
            known,
            encoding=self.encoding,
            author_column=self.author_column,
            text_column=self.text_column,
            work_column=self.work_column,
            leave_out=disputed,
        )


@dataclass(frozen=True)
class Selection:
    """Which features to keep."""

    most_frequent: Annotated[
        int | None, Option(metavar="N", help="The number of features in each set.")
    ] = None
    culling: Annotated[
        float | None,
        Option(metavar="PERCENT", help="Keep only what occurs in this share of the works."),
    ] = None
    ngram: Annotated[
        int | None,
        Option(metavar="N", help="Words in a feature of mfw or cw; characters, of mfc or cng."),
    ] = None
    keep_names: Annotated[bool, Option("--keep-names", help="Count names as words.")] = False
    no_pronouns: Annotated[bool, Option("--no-pronouns", help="Leave pronouns out.")] = False
    stop_words: Annotated[Path | None, Option(metavar="FILE", help="Words to leave out.")] = None

    def given(self) -> dict[str, Any]:
        """By the names of the flags."""
        values = vars(self).items()
        return {
            name: value for name, value in values if value not in (None, []) and value is not False
        }

    def options(self) -> dict[str, Any]:
        """As the library names them."""
        given = self.given()
        given["keep_pronouns"] = not given.pop("no_pronouns", False)
        return given


@dataclass(frozen=True)
class Method(Selection):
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

    def attributor(self, *, for_grid: bool = False) -> "Attributor":
        from deciban.authorship import Attributor

        given = self.options()
        if self.learner:
            if len(self.learner) > 1 and not for_grid:
                raise DecibanError("Give one --learner, or compare several with evaluate --grid.")
            given["learner"] = self.learner[0]
        return Attributor(**given)


@dataclass(frozen=True)
class Output:
    """What to show and write of an attribution."""

    top: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Features to show.  [default: 10; 0 for several texts]"),
    ] = None
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write a page.")] = None
    save: Annotated[
        Path | None, Option(metavar=f"FILE{SUFFIX}", help="Save the attributor, to use as KNOWN.")
    ] = None

    def check(self, *inputs: Path | None) -> None:
        if self.save and self.save.suffix != SUFFIX:
            raise DecibanError(f"--save names {str(self.save)!r}. End the name in {SUFFIX}.")
        check_report(self.report, *inputs)
        check_output(self.save, *inputs)


def check_report(report: Path | None, *inputs: Path | None) -> None:
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise DecibanError(f"--report names {str(report)!r}. End the name in .html.")
    check_output(report, *inputs)
