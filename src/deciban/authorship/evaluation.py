"""Accuracy on works that were held out whole, for one method or for a grid of them."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from deciban.authorship.attributor import Attributor, method_of
from deciban.authorship.calibration import NAMED, NOBODY
from deciban.authorship.corpus import Background, Known, Works, as_works
from deciban.authorship.features import Method, known_name, membership, sets_named
from deciban.authorship.learners import LEARNERS
from deciban.authorship.styles import CountedCorpus, work_folds
from deciban.display.wording import percent
from deciban.errors import DecibanError, listing
from deciban.estimators.learning import warn_of_losses
from deciban.evaluation import metrics
from deciban.families.options import whole
from deciban.kernels.arrays import Flags
from deciban.progress import announce
from deciban.tables import Notes
from deciban.tables.output import Table
from deciban.tuning.folds import splits

# The rows of Koppel, Schler and Argamon's tables, then those for any language.
GRID_FEATURES = (
    *("fw", "pos", "fw+pos", "sfl", "cw", "cng", "cw+cng"),
    *("mfw", "words+bigrams+punctuation"),
)
_MOST_WORKS = 30


@dataclass(frozen=True)
class HeldOutWork:
    """The closest candidate is `predicted`, whatever the `verdict`."""

    work: str
    author: Any
    predicted: Any
    probability: float
    verdict: str
    passages: int
    passages_right: int


@dataclass(frozen=True)
class Evaluation:
    """The scores are those of passages. `confusion[i][j]` counts author i's that went to j.

    Of the works, so many had the right author closest, got a name, and were called none of these.
    """

    authors: list[Any]
    folds: int
    passages: int
    accuracy: float
    balanced_accuracy: float
    log_loss: float
    calibration_error: float
    works_right: int
    works_named: int
    works_rejected: int
    works: list[HeldOutWork]
    confusion: list[list[int]]
    notes: list[str]

    @property
    def headline(self) -> str:
        return f"Held out {len(self.works):,} works, whole, in {self.folds} folds."

    def tables(self) -> list[Table]:
        scores = [
            ["Works right", f"{self.works_right:,} of {len(self.works):,}"],
            ["Works that got a name", f"{self.works_named:,}"],
            [f"Works wrongly called {NOBODY}", f"{self.works_rejected:,}"],
            [f"Passages right, of {self.passages:,}", f"{self.accuracy:.1%}"],
            ["The same, with authors counting equally", f"{self.balanced_accuracy:.1%}"],
            ["Log loss of passages", f"{self.log_loss:.3f}"],
            ["Calibration error of passages", f"{self.calibration_error:.3f}"],
        ]
        rows = []
        for work in sorted(self.works, key=lambda work: work.passages_right / work.passages):
            answer = f"{work.predicted}" + f" ({work.verdict})" * (work.verdict != NAMED)
            right = f"{work.passages_right:,} of {work.passages:,}"
            rows.append([work.work, str(work.author), answer, percent(work.probability), right])
        headings = ["Work", "Author", "Predicted", "Probability", "Passages right"]
        works = Table("The works, hardest first", headings, rows, (3, 4), _MOST_WORKS)
        return [Table("", ["Measure", "Value"], scores), works]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Grid:
    """Of features i with learner j, the share of passages and the number of works right."""

    features: list[str]
    learners: list[str]
    folds: int
    passages: int
    works: int
    accuracy: list[list[float]]
    works_right: list[list[int]]
    notes: list[str]

    @property
    def headline(self) -> str:
        return f"Held out {self.works:,} works, whole, in {self.folds} folds."

    def tables(self) -> list[Table]:
        def table(title: str, values: Any, style: str) -> Table:
            pairs = zip(self.features, values, strict=True)
            rows = [[name, *(format(value, style) for value in row)] for name, row in pairs]
            return Table(title, ["Features", *self.learners], rows)

        return [
            table(f"Passages right, of {self.passages:,}", self.accuracy, ".1%"),
            table(f"Works right, of {self.works:,}", self.works_right, ","),
        ]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def evaluate(
    attributor: Attributor,
    texts: Known,
    authors: Iterable[Any] | None = None,
    works: Iterable[Any] | None = None,
    *,
    folds: int = 10,
    background: Background | None = None,
) -> Evaluation:
    """Hold out each work once. Features, weights and calibration all come from the other folds."""
    method, notes = method_of(attributor), Notes()
    known = as_works(texts, authors, works, background, notes)
    corpus, held_out, tested = _counted_in_folds(known, method, folds, notes)
    probabilities, results = np.zeros((len(corpus.sizes), len(known.classes))), {}
    for number, fold in enumerate(held_out):
        announce("Evaluating", number / len(held_out))
        columns, scorer, calibration, _ = corpus.train(~fold, doubts := Notes())
        if doubts.messages():
            notes.add("Some folds had too few works, or too little to go by, to calibrate well.")
        found = corpus.scored(rows := fold & tested, columns, scorer)
        verdicts = calibration.verdicts(found.scores, found.sizes, corpus.candidates)
        probabilities[rows], in_works = np.exp(verdicts.log_probabilities), corpus.works[rows]
        right = verdicts.log_probabilities.argmax(axis=1) == corpus.authors[rows]
        wholes = calibration.verdicts(*found.pooled(membership(in_works)), corpus.candidates)
        for i, work in enumerate(np.unique(in_works)):
            p, own = np.exp(wholes.log_probabilities[i]), right[in_works == work]
            author, predicted = known.classes[known.authors[work]], known.classes[p.argmax()]
            answer = float(p.max()), str(wholes.answers[i]), len(own), int(own.sum())
            results[work] = HeldOutWork(known.names[work], author, predicted, *answer)
    truth, probabilities = corpus.authors[tested], probabilities[tested]
    confusion = metrics.confusion_matrix(probabilities.argmax(axis=1), truth, len(known.classes))
    warn_of_losses(notes)
    return Evaluation(
        authors=known.classes,
        folds=len(held_out),
        passages=len(truth),
        accuracy=float(confusion.trace() / len(truth)),
        balanced_accuracy=metrics.balanced_accuracy(confusion),
        log_loss=metrics.log_loss(probabilities, truth),
        calibration_error=metrics.calibration_error(probabilities, truth),
        works_right=sum(work.predicted == work.author for work in results.values()),
        works_named=sum(work.verdict == NAMED for work in results.values()),
        works_rejected=sum(work.verdict == NOBODY for work in results.values()),
        works=[results[work] for work in sorted(results)],
        confusion=confusion.astype(int).tolist(),
        notes=notes.messages(),
    )


def grid(
    attributor: Attributor,
    texts: Known,
    authors: Iterable[Any] | None = None,
    works: Iterable[Any] | None = None,
    *,
    folds: int = 3,
    feature_sets: Sequence[str] = GRID_FEATURES,
    learner_names: Sequence[str] = tuple(LEARNERS),
) -> Grid:
    """Try each feature set with each learner. The attributor gives the other options."""
    if not feature_sets or not learner_names or isinstance(feature_sets, str):
        raise DecibanError("A grid needs a list of feature sets and a list of learners.")
    rows_of_grid = [sets_named(sets) for sets in feature_sets]
    names, notes = [known_name(name, LEARNERS, "learner") for name in learner_names], Notes()
    method = method_of(replace(attributor, features=feature_sets, learner=names[0]))
    known = as_works(texts, authors, works, None, notes)
    corpus, held_out, tested = _counted_in_folds(known, method, folds, notes)
    right = np.zeros((2, len(rows_of_grid), len(names)), np.int64)
    for number, fold in enumerate(held_out):
        chosen, rows = corpus.choose(~fold), fold & tested
        in_works = corpus.works[rows]
        for i, sets in enumerate(rows_of_grid):
            announce("Evaluating", (number + i / len(rows_of_grid)) / len(held_out))
            columns = {name: chosen[name] for name in sets}
            if not any(map(len, columns.values())):
                notes.add(f"The texts have none of the features {listing(sets)}: they score 0.")
                continue
            learned = corpus.training_set(~fold, columns)
            for j, name in enumerate(names):
                found = corpus.scored(rows, columns, LEARNERS[name](learned))
                wholes = found.pooled(membership(in_works))[0]
                right[0, i, j] += (found.scores.argmax(axis=1) == corpus.authors[rows]).sum()
                right[1, i, j] += (wholes.argmax(1) == known.authors[np.unique(in_works)]).sum()
    warn_of_losses(notes)
    return Grid(
        features=["+".join(sets) for sets in rows_of_grid],
        learners=names,
        folds=len(held_out),
        passages=int(tested.sum()),
        works=len(np.unique(corpus.works[tested])),
        accuracy=(right[0] / tested.sum()).tolist(),
        works_right=right[1].tolist(),
        notes=notes.messages(),
    )


def _counted_in_folds(
    known: Works, method: Method, most: int, notes: Notes
) -> tuple[CountedCorpus, list[Flags], Flags]:
    """The counted works, the rows that each fold holds out, and the passages among those."""
    most, lone = whole(most, "folds", 2), known.lone_authors()
    if len(lone) == len(known.classes):
        raise DecibanError(
            "Every author has a single work, so none can be held out, and testing on passages of "
            "a work that was trained on would measure its subject. Add a second work by each."
        )
    if lone:
        notes.add(f"There is a single work by {listing(lone)}, which is trained on but not tested.")
    corpus = CountedCorpus(known, method.cut(known.texts), method, notes)
    # The background is never tested, so it counts as one author's only work.
    tested = corpus.authors < corpus.candidates
    authors = np.where(tested, corpus.authors, corpus.candidates)
    plan = work_folds(authors, np.where(tested, corpus.works, -1), most)
    return corpus, [test for _, test in splits(plan)], (plan >= 0) & corpus.is_passage
