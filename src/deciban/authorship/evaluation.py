"""Accuracy on works that were held out whole, for one recipe or for a grid of them."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any

import numpy as np

from deciban.authorship import features, learners, training
from deciban.authorship.attributor import Attributor, Background, Known, as_works, warn
from deciban.authorship.corpus import Works
from deciban.authorship.recipe import recipe_of
from deciban.authorship.training import Material
from deciban.errors import DecibanError, listing
from deciban.evaluation.metrics import calibration_error, confusion_matrix, log_loss
from deciban.kernels.arrays import Flags
from deciban.progress import announce
from deciban.tables import Notes

# The rows of Koppel, Schler and Argamon's tables, then those for any language.
GRID_FEATURES = (
    *("fw", "pos", "fw+pos", "sfl", "cw", "cng", "cw+cng"),
    *("mfw", "words+bigrams+punctuation"),
)
# Programs count on these columns, so later learners are tried only when they are named.
GRID_LEARNERS = ("nb", "tree", "winnow", "bmr", "svm", "delta", "cosine", "ridge")


@dataclass(frozen=True)
class HeldOutWork:
    """`accepted` is False where the work was wrongly said to be by none of the authors."""

    work: str
    author: Any
    predicted: Any
    probability: float
    accepted: bool
    passages: int
    passages_right: int


@dataclass(frozen=True)
class Evaluation:
    """The scores are those of passages. `confusion[i][j]` counts author i's that went to j."""

    authors: list[Any]
    folds: int
    passages: int
    accuracy: float
    balanced_accuracy: float
    log_loss: float
    calibration_error: float
    works_right: int
    works_accepted: int
    works: list[HeldOutWork]
    confusion: list[list[int]]
    notes: list[str]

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
    recipe, notes = attributor.recipe(), Notes()
    known = as_works(texts, authors, works, background, notes)
    material = training.material(known, recipe.cut(known.texts), recipe, notes)
    held_out = _folds(known, material, folds, notes)
    log_probabilities = np.zeros((len(material.sizes), len(known.classes)))
    results = {}
    for number, fold in enumerate(held_out):
        announce("Evaluating", number / len(held_out))
        trained = training.train(material, ~fold)
        if trained.notes:
            notes.add("Some folds had too few works, or too little to go by, to calibrate well.")
        rows, calibration = fold & (material.fractions == 1), trained.calibration
        found = material.scored(rows, trained.columns, trained.scorer)
        log_probabilities[rows] = calibration.log_probabilities(
            found.scores, found.sizes, material.candidates
        )
        right = log_probabilities[rows].argmax(axis=1) == material.authors[rows]
        wholes = found.pooled(features.membership(material.works[rows]))
        accepted = trained.floors.judged(calibration, *wholes, material.candidates)[2]
        probabilities = np.exp(calibration.log_probabilities(*wholes, material.candidates))
        for i, work in enumerate(np.unique(material.works[rows])):
            own = right[material.works[rows] == work]
            results[work] = HeldOutWork(
                work=known.names[work],
                author=known.classes[known.authors[work]],
                predicted=known.classes[probabilities[i].argmax()],
                probability=float(probabilities[i].max()),
                accepted=bool(accepted[i]),
                passages=len(own),
                passages_right=int(own.sum()),
            )
    tested = np.any(held_out, axis=0) & (material.fractions == 1)
    truth, probabilities = material.authors[tested], np.exp(log_probabilities[tested])
    confusion = confusion_matrix(probabilities.argmax(axis=1), truth, len(known.classes))
    totals = confusion.sum(axis=1)
    warn(notes.losses())
    return Evaluation(
        authors=known.classes,
        folds=len(held_out),
        passages=len(truth),
        accuracy=float(confusion.trace() / len(truth)),
        balanced_accuracy=float(np.mean(confusion.diagonal()[totals > 0] / totals[totals > 0])),
        log_loss=log_loss(probabilities, truth),
        calibration_error=calibration_error(probabilities, truth),
        works_right=sum(work.predicted == work.author for work in results.values()),
        works_accepted=sum(work.accepted for work in results.values()),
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
    learner_names: Sequence[str] = GRID_LEARNERS,
) -> Grid:
    """Try each feature set with each learner. The attributor gives the other options."""
    if not feature_sets or not learner_names or isinstance(feature_sets, str):
        raise DecibanError("A grid needs a list of feature sets and a list of learners.")
    rows_of_grid = [features.named(sets) for sets in feature_sets]
    names, notes = [learners.named(name) for name in learner_names], Notes()
    options: dict[str, Any] = {"features": feature_sets, "learner": names[0]}
    recipe = recipe_of(**attributor.get_params() | options)
    known = as_works(texts, authors, works, None, notes)
    material = training.material(known, recipe.cut(known.texts), recipe, notes)
    held_out = _folds(known, material, folds, notes)
    right = np.zeros((2, len(rows_of_grid), len(names)), np.int64)
    for number, fold in enumerate(held_out):
        chosen = training.choose(material, ~fold, recipe.sets)
        rows = fold & (material.fractions == 1)
        in_works = material.works[rows]
        for i, sets in enumerate(rows_of_grid):
            announce("Evaluating", (number + i / len(rows_of_grid)) / len(held_out))
            columns = {name: chosen[name] for name in sets}
            if not any(map(len, columns.values())):
                notes.add(f"The texts have none of the features {listing(sets)}: they score 0.")
                continue
            sample = training.sample(material, ~fold, columns)
            for j, name in enumerate(names):
                found = material.scored(rows, columns, learners.LEARNERS[name](sample))
                wholes = found.pooled(features.membership(in_works))[0]
                right[0, i, j] += (found.scores.argmax(axis=1) == material.authors[rows]).sum()
                right[1, i, j] += (wholes.argmax(1) == known.authors[np.unique(in_works)]).sum()
    tested = material.works[np.any(held_out, axis=0) & (material.fractions == 1)]
    warn(notes.losses())
    return Grid(
        features=["+".join(sets) for sets in rows_of_grid],
        learners=names,
        folds=len(held_out),
        passages=len(tested),
        works=len(np.unique(tested)),
        accuracy=(right[0] / len(tested)).tolist(),
        works_right=right[1].tolist(),
        notes=notes.messages(),
    )


def _folds(known: Works, material: Material, most: int, notes: Notes) -> list[Flags]:
    if not isinstance(most, Integral) or most < 2:
        raise DecibanError(f"There cannot be {most!r} folds. Give a whole number from 2 up.")
    lone = known.lone_authors()
    if len(lone) == len(known.classes):
        raise DecibanError(
            "Every author has a single work, so none can be held out, and testing on passages of "
            "a work that was trained on would measure its subject. Add a second work by each."
        )
    if lone:
        notes.add(f"There is a single work by {listing(lone)}, which is trained on but not tested.")
    # The background is never tested, so it counts as one author's only work.
    tested = material.authors < material.candidates
    authors = np.where(tested, material.authors, material.candidates)
    return list(training.folds(authors, np.where(tested, material.works, -1), most))
