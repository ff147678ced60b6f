"""deciban authors attribute, verify, evaluate and explore"""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from deciban import authorship
from deciban.authorship import Attribution, Attributor, Corpus
from deciban.authorship.attribution import summary
from deciban.authorship.corpus import Reader, joined
from deciban.authorship.pages import EXPLORATION_FILES, grid_picture
from deciban.authorship.passages import has_words
from deciban.cli.command import Flags, Many, argument, option, switch, typed
from deciban.cli.options import Json
from deciban.cli.terminal import note, quietly, say, say_json, say_result, say_tables
from deciban.display import axes
from deciban.display.wording import counted
from deciban.errors import DecibanError, listing
from deciban.store.archive import SUFFIX
from deciban.tables import Notes
from deciban.tables.atomic import check_output

_SAVED = " Or a file from --save."
_KNOWN = "A folder with a subfolder of .txt files per author, or a table of authors and texts."
_CLAIMED = "A folder of one author's works, or of several authors' with --author."
_FEATURES = (
    "Feature sets joined by +: words, bigrams, punctuation, mfw, mfc, cw, cng, and for English "
    "fw, pos, sfl.  [default: words+bigrams+punctuation]"
)
_LEARNERS = "ridge, nb, c45, winnow, bmr, svm, delta or cosine.  [default: ridge]"

Background = Annotated[Path | None, option("PATH", "Outsiders' works, laid out like KNOWN.")]


class Texts(Flags):
    """How to read the texts."""

    author: Many = option("NAME", "Use only this author.")
    author_column: str = option("COL", "A table's authors.", "author")
    text_column: str = option("COL", "A table's texts.", "text")
    work_column: str | None = option("COL", "The works that a table's rows are parts of.")
    encoding: str = option("NAME", "The texts' encoding.", "utf-8")

    def reader(self, leave_out: Iterable[Path] = ()) -> Reader:
        columns = self.author_column, self.text_column, self.work_column
        return Reader(self.encoding, *columns, leave_out)

    def chosen(self, corpus: Corpus) -> Corpus:
        return corpus.only(self.author) if self.author else corpus


class Selection(Flags):
    """Which features to keep."""

    most_frequent: int | None = option("N", "The number of features in each set.")
    culling: float | None = option("PERCENT", "Keep only what occurs in this share of the works.")
    ngram: int | None = option("N", "Words in a feature of mfw or cw; characters, of mfc or cng.")
    keep_names: bool = switch("Count names as words.")
    no_pronouns: bool = switch("Leave pronouns out.")
    stop_words: Path | None = option("FILE", "Words to leave out.")

    def options(self) -> dict[str, Any]:
        """As the library names them."""
        given = self.given()
        given["keep_pronouns"] = not given.pop("no_pronouns", False)
        return given


class Learning(Selection):
    """What to count, and how to learn from it."""

    features: Many = option("SETS", _FEATURES)
    learner: Many = option("NAME", _LEARNERS)
    passage_words: int | None = option("N", "The length of a passage.  [default: 500]")
    function_words: Path | None = option("FILE", "Your own list for the set fw.")
    trees: Path | None = option("FILE", "Your own for the set sfl.")

    def attributor(self, *, for_grid: bool = False) -> Attributor:
        given = self.options()
        if self.learner:
            if len(self.learner) > 1 and not for_grid:
                raise DecibanError("Give one --learner, or compare several with evaluate --grid.")
            given["learner"] = self.learner[0]
        return Attributor(**given)


def _check(flag: str, output: Path | None, suffixes: list[str], *inputs: Path | None) -> None:
    """Refuse an output early. Of a folder only the texts are read, and no output is one."""
    if output and output.suffix.lower() not in suffixes:
        raise DecibanError(
            f"{flag} names {str(output)!r}. End the name in {' or '.join(suffixes)}."
        )
    check_output(output, *(path for path in inputs if path and not path.is_dir()))


class Question(Flags):
    """What to ask, show and write."""

    disputed: list[Path] | None = argument("DISPUTED", "Text files, folders or tables.", None)
    background: Background = None
    top: int | None = option("N", "Features to show.  [default: 10; 0 for several texts]", min=0)
    report: Path | None = option("FILE.html", "Also write a page.")
    save: Path | None = option(f"FILE{SUFFIX}", "Save the attributor, to use as KNOWN.")
    json: Json = False
    learning: Learning
    texts: Texts

    def answer(self, known: Path, verifies: bool) -> None:
        """Read the disputed texts, train or load, and then print and write the answers."""
        disputed = self.disputed or []
        if not disputed and (self.report or not self.save):
            raise DecibanError("Name the disputed texts after KNOWN, or only train, with --save.")
        _check("--report", self.report, [".html", ".htm"], known, self.background, *disputed)
        _check("--save", self.save, [SUFFIX], known, self.background, *disputed)
        by_name = self.texts.reader().disputed(disputed, notes := Notes())
        if by_name and not any(map(has_words, by_name.values())):
            raise DecibanError(f"There are no words in {next(iter(by_name))}. Give another text.")
        attributor = self._loaded(known) if known.suffix == SUFFIX else self._fit(known, verifies)
        if verifies and len(attributor.classes_) > 1:
            raise DecibanError(f"{known} was trained on several candidates. Give it to attribute.")
        note(*notes.messages(), *attributor.notes_, _learned_from(attributor))
        if self.save:
            attributor.save(self.save)
            note(f"Saved {self.save}. Give it in place of KNOWN.")
        top = 10 if self.top is None else self.top
        answers = {name: attributor.attribute(text, top) for name, text in by_name.items()}
        note(*(f"{name}: {line}" for name, answer in answers.items() for line in answer.notes))
        if self.report:
            authorship.write_report(self.report, attributor, answers)
            note(f"Wrote {self.report}.")
        self._say(answers)

    def _loaded(self, known: Path) -> Attributor:
        flags = {"author": self.texts.author, "background": self.background}
        if given := [*self.learning.given(), *(flag for flag, value in flags.items() if value)]:
            raise DecibanError(
                f"{known} is already trained, so {typed(given[0])} cannot apply. "
                "Leave it out, or give the known texts instead."
            )
        return Attributor.load(known)

    def _fit(self, known: Path, verifies: bool) -> Attributor:
        reader = self.texts.reader(leave_out=self.disputed or ())
        others = reader.known(self.background) if self.background else None
        if verifies:
            candidates, others = _claim(known, others, reader, self.texts.author)
        else:
            candidates = self.texts.chosen(reader.known(known))
        with quietly():
            return self.learning.attributor().fit(candidates, background=others)

    def _say(self, answers: dict[str, Attribution]) -> None:
        if self.json:
            say_json([{"text": name, **answer.to_dict()} for name, answer in answers.items()])
        elif len(answers) > 1 and not self.top:
            say_tables([summary(answers)])
            say("For the evidence, add --top 10 or --report FILE.html.")
        else:
            for number, (name, answer) in enumerate(answers.items()):
                heading = f"{name} ({counted(answer.words, 'word')}): {answer.headline}"
                say(*[""] * bool(number), heading, *answer.remarks, "")
                say_tables(answer.tables())


def attribute(known: Annotated[Path, argument("KNOWN", _KNOWN + _SAVED)], asked: Question) -> None:
    """Say who wrote each text, how surely, and on what evidence.

    Example:
      deciban authors attribute known/ letter.txt --background others/ --report letter.html
    """
    asked.answer(known, verifies=False)


def verify(known: Annotated[Path, argument("KNOWN", _CLAIMED + _SAVED)], asked: Question) -> None:
    """Say whether one author wrote each text: yes, no or unsure.

    Examples:
      deciban authors verify known/austen/ letter.txt --background others/
      deciban authors verify known/ letter.txt --author austen
    """
    asked.answer(known, verifies=True)


def _claim(
    known: Path, background: Corpus | None, reader: Reader, authors: list[str] | None
) -> tuple[Corpus, Corpus]:
    """The one candidate's works, and everybody else's."""
    # Loose files show that this is one author's own folder, whatever they are called.
    if not authors and any(file.is_file() for file in known.glob("*.txt")):
        everybody = reader.everything([known])
        name, *other_names = set(everybody.authors)
        name = name if name and not other_names else known.resolve().name
        everybody = replace(everybody, authors=[name for _ in everybody.texts])
    else:
        everybody = reader.known(known)
    claimed = authors or list(dict.fromkeys(everybody.authors))
    if len(claimed) != 1:
        raise DecibanError(
            f"Verifying is about one author, not {listing(claimed)}. Name one with --author."
        )
    others = [everybody.without(claimed), *([background] if background else [])]
    if not any(corpus.texts for corpus in others):
        raise DecibanError(
            "Verifying needs other authors to compare with. Give their works with --background."
        )
    return everybody.only(claimed), joined(others)


def _learned_from(attributor: Attributor) -> str:
    styles, n = attributor.model_, len(attributor.classes_)
    works = styles.extents[:, 0]
    own, others = counted(works[:n].sum(), "work"), counted(works[n:].sum(), "work")
    beside = f", beside a background of {others} by {counted(len(styles.background), 'author')}"
    return f"Learned from {own} by {listing(styles.classes, 12)}{beside * bool(styles.background)}."


def evaluate(
    known: Annotated[Path, argument("KNOWN", _KNOWN)],
    learning: Learning,
    texts: Texts,
    folds: int | None = option("N", "The most groups of works.  [default: 10; 3 with --grid]"),
    grid: bool = switch("Try each --features with each --learner; by default, all."),
    plot: Path | None = option("FILE", "Draw the grid in a .png, .svg or .pdf file."),
    background: Background = None,
    json: Json = False,
) -> None:
    """Measure how well the known authors are told apart. Whole works are held out.

    Example:
      deciban authors evaluate known/ --grid --plot grid.png
    """
    if known.suffix == SUFFIX:
        raise DecibanError(f"{known} holds no texts to hold out. Give the known texts instead.")
    if plot and not grid:
        raise DecibanError("--plot draws the grid. Add --grid.")
    if grid and background:
        raise DecibanError("The grid compares the known authors alone. Leave --background out.")
    _check("--plot", plot, [".png", ".svg", ".pdf"], known)
    asked: dict[str, Any] = {"background": background and texts.reader().known(background)}
    if grid:
        asked = {"feature_sets": learning.features, "learner_names": learning.learner}
    asked = {name: x for name, x in dict(asked, folds=folds).items() if x is not None}
    measure = authorship.grid if grid else authorship.evaluate
    with quietly():
        corpus = texts.chosen(texts.reader().known(known))
        found = measure(learning.attributor(for_grid=grid), corpus, **asked)
    say_result(found, json)
    if plot and isinstance(found, authorship.Grid):
        axes.save(grid_picture(found), plot)
        note(f"Wrote {plot}.")


def explore(
    paths: Annotated[list[Path], argument("TEXTS", "Text files, folders or tables.")],
    selection: Selection,
    texts: Texts,
    report: Path | None = option("FILE.html", "Write a page with the trees and PCA."),
    output: Path | None = option("FOLDER", "Write that page, tables and pictures."),
    json: Json = False,
    features: str = option("SETS", "mfw for words, mfc for characters, or others.", "mfw"),
    distance: str = option("NAME", "cosine, burrows or eder.", "cosine"),
    linkage: str = option("NAME", "ward, average, complete or single.", "ward"),
    strength: float = option("SHARE", "The trees that a group of the consensus needs.", 0.5),
) -> None:
    """Compare texts by distances, trees and PCA. No authors are needed.

    Example:
      deciban authors explore novels/ --most-frequent 500 --culling 50 -o results/
    """
    _check("--report", report, [".html", ".htm"], *paths)
    if output and (output.is_file() or not output.parent.is_dir()):
        raise DecibanError(f"{output} cannot be made a folder. Give another path with -o.")
    for file in [output / name for name in EXPLORATION_FILES] if output and output.is_dir() else ():
        _check("-o", file, [file.suffix], *paths)
    method = {"features": features, "distance": distance, "linkage": linkage, "strength": strength}
    with quietly():
        corpus = texts.chosen(texts.reader().everything(paths))
        found = authorship.explore(corpus, **method, **selection.options())  # type: ignore[arg-type]
    if output:
        authorship.write_exploration_files(output, found)
        note(f"Wrote {output / 'index.html'}, with tables and pictures beside it.")
    if report:
        authorship.write_exploration(report, found)
        note(f"Wrote {report}.")
    say_result(found, json)
    if not (report or output or json):
        say("For the trees, PCA and tables, add --report FILE.html or -o FOLDER.")
