"""An attributor's model as a manifest and arrays, and back again."""

from dataclasses import dataclass, fields
from typing import Any

import msgspec
import numpy as np

from deciban.authorship.calibration import Calibration
from deciban.authorship.features import FEATURE_SETS
from deciban.authorship.files import FilePath
from deciban.authorship.learners import LEARNERS
from deciban.authorship.model import Model
from deciban.authorship.recipe import SHORTEST_PASSAGE, Recipe
from deciban.authorship.scorers import Burrows, Cosine, Linear, Scorer, Tree
from deciban.counts.saved import Arrays, Saved, expect
from deciban.store import read_archive, write_archive
from deciban.store.models import TOKENISER
from deciban.store.values import decode, encode

_CONTENT = "attributor"


@dataclass(frozen=True)
class _Manifest:
    tokeniser: int
    parameters: dict[str, Any]
    notes: list[str]
    recipe: Recipe
    classes: list[Any]
    common: dict[str, float]


def save(path: FilePath, model: Model, parameters: dict[str, Any], notes: list[str]) -> None:
    spelled = {name: encode(value) for name, value in parameters.items()}
    manifest = _Manifest(
        TOKENISER, spelled, notes, model.recipe, encode(model.classes), model.common
    )
    arrays: Arrays = {"rates": model.rates, "extents": model.extents}
    arrays |= {f"names/{name}": some for name, some in model.names.items()}
    for prefix, part in ("scorer", model.scorer), ("calibration", model.calibration):
        arrays |= {f"{prefix}/{field.name}": getattr(part, field.name) for field in fields(part)}
    write_archive(path, _CONTENT, msgspec.to_builtins(manifest), arrays)


def load(path: FilePath, expected: list[str]) -> tuple[Model, dict[str, Any], list[str]]:
    """The model, the parameters, which must be those `expected`, and the notes of training."""
    with read_archive(path, _CONTENT) as (data, saved):
        manifest = msgspec.convert(data, _Manifest)
        recipe, classes = manifest.recipe, decode(manifest.classes)
        expect(manifest.tokeniser == TOKENISER, "it was made with another tokeniser")
        expect(list(manifest.parameters) == expected, "its parameters are not an attributor's")
        expect(recipe.sets and set(recipe.sets) <= set(FEATURE_SETS), "its features are unknown")
        expect(recipe.learner in LEARNERS, "its learner is unknown")
        expect(recipe.passage_words >= SHORTEST_PASSAGE, "its passages are too short")
        expect(len(set(classes)) == len(classes) > 1, "it lacks two distinct authors")
        names = {name: saved.strings(f"names/{name}") for name in recipe.sets}
        shape = len(classes), sum(map(len, names.values()))
        model = Model(
            recipe,
            classes,
            names,
            _scorer(saved.under("scorer/"), recipe.learner, *shape),
            _calibration(saved.under("calibration/"), len(classes)),
            saved.counts("rates", *shape),
            saved.integers("extents", len(classes), 2),
            manifest.common,
        )
        return model, {name: decode(v) for name, v in manifest.parameters.items()}, manifest.notes


def _scorer(saved: Saved, learner: str, n_authors: int, n_features: int) -> Scorer:
    if learner == "tree":
        return _tree(saved, n_authors, n_features)
    centroids = saved.floats("centroids", n_authors, n_features)
    if learner in ("delta", "cosine"):
        deviations = saved.floats("deviations", n_features)
        expect((deviations > 0).all(), "a deviation is not positive")
        parts = saved.floats("means", n_features), deviations, centroids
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
    usuals = saved.floats("usuals", n, n_authors)
    expect(n and sizes[0] > 0 and (np.diff(sizes) >= 0).all(), "its sizes are out of order")
    expect((usuals > 0).all(), "a usual score is not positive")
    return Calibration(
        sizes,
        saved.floats("leanings", n, n_authors),
        saved.counts("sharpnesses", n),
        saved.floats("centres", n, n_authors),
        usuals,
        saved.floats("floors", n),
    )
