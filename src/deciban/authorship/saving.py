"""An attributor's model as a manifest and arrays, and back again."""

import re
from dataclasses import dataclass, field, fields
from typing import Any

import msgspec
import numpy as np

from deciban.authorship.calibration import Calibration
from deciban.authorship.features import FEATURE_SETS
from deciban.authorship.files import FilePath
from deciban.authorship.fingerprints import Fingerprints
from deciban.authorship.learners import LEARNERS
from deciban.authorship.model import Model
from deciban.authorship.recipe import LONGEST_NGRAM, SHORTEST_PASSAGE, Recipe
from deciban.authorship.scorers import Burrows, Cosine, Linear, Scorer, Tree
from deciban.authorship.verification import Floors
from deciban.counts.saved import Arrays, Saved, expect
from deciban.kernels.tokens import LATEST
from deciban.store import read_archive, write_archive
from deciban.store.archive import FORMAT
from deciban.store.values import decode, encode

_CONTENT = "attributor"
_ADDED_IN_FORMAT_2 = {
    "most_frequent": None,
    "culling": 0,
    "ngram": None,
    "keep_names": True,
    "keep_pronouns": True,
    "stop_words": None,
}
# This note is about the texts of one run, and would be false of the next run's.
_OF_ONE_RUN = re.compile(r"Left [\d,]+ disputed files? out")


@dataclass(frozen=True)
class _Manifest:
    tokeniser: int
    parameters: dict[str, Any]
    notes: list[str]
    recipe: Recipe
    classes: list[Any]
    common: dict[str, float]
    format: int = FORMAT
    background: list[Any] = field(default_factory=list)
    outsiders_tried: int = 0
    works_tried: int = 0


def save(path: FilePath, model: Model, parameters: dict[str, Any], notes: list[str]) -> None:
    spelled = {name: encode(value) for name, value in parameters.items()}
    floors, fingerprints = model.floors, model.fingerprints
    manifest = _Manifest(
        *(
            model.recipe.tokeniser,
            spelled,
            notes,
            model.recipe,
            encode(model.classes),
            model.common,
        ),
        background=encode(model.background),
        outsiders_tried=floors.outsiders,
        works_tried=floors.works,
    )
    arrays: Arrays = {"rates": model.rates, "extents": model.extents}
    arrays |= {f"names/{name}": some for name, some in model.names.items()}
    parts = {
        "scorer": model.scorer,
        "calibration": model.calibration,
        "floors": floors,
        "fingerprints": fingerprints,
    }
    for prefix, part in parts.items():
        values = {f"{prefix}/{field.name}": getattr(part, field.name) for field in fields(part)}
        arrays |= {name: value for name, value in values.items() if not isinstance(value, int)}
    write_archive(path, _CONTENT, msgspec.to_builtins(manifest), arrays)


def load(path: FilePath, expected: list[str]) -> tuple[Model, dict[str, Any], list[str]]:
    """The model, the parameters, which must be those `expected`, and the notes of training."""
    with read_archive(path, _CONTENT) as (data, saved):
        manifest = msgspec.convert(data, _Manifest)
        recipe, classes = manifest.recipe, decode(manifest.classes)
        background = decode(manifest.background)
        parameters = {name: decode(value) for name, value in manifest.parameters.items()}
        n_authors, later = len(classes) + len(background), saved
        if manifest.format == 1:
            parameters, later = parameters | _ADDED_IN_FORMAT_2, _from_format_1(saved, n_authors)
        expect(
            1 <= manifest.tokeniser == recipe.tokeniser <= LATEST,
            "it was made with another tokeniser",
        )
        expect(list(parameters) == expected, "its parameters are not an attributor's")
        expect(recipe.sets and set(recipe.sets) <= set(FEATURE_SETS), "its features are unknown")
        expect(recipe.learner in LEARNERS, "its learner is unknown")
        expect(recipe.passage_words >= SHORTEST_PASSAGE, "its passages are too short")
        expect(recipe.ngram in (None, *range(1, LONGEST_NGRAM + 1)), "its n-grams are too long")
        distinct = len({*classes, *background}) == n_authors > 1
        expect(classes and distinct, "it lacks two distinct authors")
        names = {name: saved.strings(f"names/{name}") for name in recipe.sets}
        shape = n_authors, sum(map(len, names.values()))
        calibration = _calibration(later.under("calibration/"), n_authors)
        model = Model(
            recipe,
            classes,
            names,
            _scorer(saved.under("scorer/"), manifest, *shape),
            calibration,
            _floors(later.under("floors/"), manifest, *calibration.biases.shape),
            saved.counts("rates", *shape),
            saved.integers("extents", n_authors, 2),
            manifest.common,
            background,
            _fingerprints(later.under("fingerprints/")),
        )
        return model, parameters, [note for note in manifest.notes if not _OF_ONE_RUN.match(note)]


def _from_format_1(saved: Saved, n_authors: int) -> Saved:
    """Its calibration under today's names. It measured no error rates and kept no fingerprints."""
    old, none = saved.under("calibration/"), np.zeros(0, np.int64)
    sizes = old.floats("sizes", None)
    return Saved(
        {
            "calibration/sizes": sizes,
            "calibration/biases": old.floats("leanings", None, n_authors),
            "calibration/slopes": old.floats("sharpnesses", None),
            "floors/centres": old.floats("centres", None, n_authors),
            "floors/scales": old.floats("usuals", None, n_authors),
            "floors/floors": old.floats("floors", None),
            "floors/false_acceptances": 0 * sizes,
            "floors/false_rejections": 0 * sizes,
            "fingerprints/hashes": none,
            "fingerprints/works": none,
            "fingerprints/names": [],
        }
    )


def _scorer(saved: Saved, manifest: _Manifest, n_authors: int, n_features: int) -> Scorer:
    learner = manifest.recipe.learner
    if learner in ("tree", "c45"):
        return _tree(saved, n_authors, n_features)
    centroids = saved.floats("centroids", n_authors, n_features)
    if learner in ("delta", "cosine"):
        deviations = of_works = saved.floats("deviations", n_features)
        sizes = np.ones(2)
        if manifest.format > 1:
            of_works, sizes = saved.floats("work_deviations", n_features), saved.floats("sizes", 2)
        expect(min(*sizes, deviations.min(), of_works.min()) > 0, "a deviation is not positive")
        parts = saved.floats("means", n_features), deviations, centroids, of_works, sizes
        return Burrows(*parts) if learner == "delta" else Cosine(*parts)
    weights = saved.floats("weights", n_authors, n_features)
    return Linear(saved.counts("power"), weights, saved.floats("biases", n_authors), centroids)


def _tree(saved: Saved, n_authors: int, n_features: int) -> Tree:
    features = saved.integers("features", None)
    n = len(features)
    children = saved.integers("children", n, 2)
    expect(n and ((features >= 0) & (features < n_features)).all(), "its tree lacks a feature")
    # Children follow their parent, so every walk ends.
    onward = ((children > np.arange(n)[:, None]) & (children < n)).all(axis=1)
    expect((onward | (children == -1).all(axis=1)).all(), "its tree is not a tree")
    return Tree(
        features, saved.floats("thresholds", n), children, saved.counts("votes", n, n_authors)
    )


def _calibration(saved: Saved, n_authors: int) -> Calibration:
    sizes = saved.floats("sizes", None)
    n = len(sizes)
    expect(n and sizes[0] > 0 and (np.diff(sizes) >= 0).all(), "its sizes are out of order")
    return Calibration(sizes, saved.floats("biases", n, n_authors), saved.counts("slopes", n))


def _floors(saved: Saved, manifest: _Manifest, n: int, n_authors: int) -> Floors:
    scales = saved.floats("scales", n, n_authors)
    expect((scales > 0).all(), "a scale of resemblance is not positive")
    return Floors(
        saved.floats("centres", n, n_authors),
        scales,
        saved.floats("floors", n),
        saved.counts("false_acceptances", n),
        saved.counts("false_rejections", n),
        manifest.outsiders_tried,
        manifest.works_tried,
    )


def _fingerprints(saved: Saved) -> Fingerprints:
    hashes, names = saved.integers("hashes", None), saved.strings("names")
    works = saved.integers("works", len(hashes))
    expect(((works >= 0) & (works < len(names))).all(), "a fingerprint lacks its work")
    return Fingerprints(hashes, works, names)
