"""An attributor as a manifest and arrays, and back again."""

import re
from dataclasses import dataclass, fields
from typing import Any

import msgspec
import numpy as np

from deciban.authorship.calibration import Calibration
from deciban.authorship.corpus import FilePath
from deciban.authorship.features import FEATURE_SETS
from deciban.authorship.method import LONGEST_NGRAM, SHORTEST_PASSAGE, Method
from deciban.authorship.scorers import Burrows, Cosine, StyleScorer, Tree, WeightedSum
from deciban.authorship.styles import Shingles, Styles
from deciban.counts.saved import Arrays, Saved, expect
from deciban.kernels.tokens import LATEST
from deciban.store import read_archive, write_archive
from deciban.store.values import decode, encode

_CONTENT = "attributor"
# This note is about the texts of one run, and would be false of the next run's.
_OF_ONE_RUN = re.compile(r"Left [\d,]+ disputed files? out")


@dataclass(frozen=True)
class _Manifest:
    parameters: dict[str, Any]
    notes: list[str]
    method: Method
    classes: list[Any]
    background: list[Any]
    common: dict[str, float]


def save(path: FilePath, styles: Styles, parameters: dict[str, Any], notes: list[str]) -> None:
    spelled = {name: encode(value) for name, value in parameters.items()}
    classes, background = encode(styles.classes), encode(styles.background)
    manifest = _Manifest(spelled, notes, styles.method, classes, background, styles.common)
    arrays: Arrays = {"rates": styles.rates, "extents": styles.extents}
    arrays |= {f"names/{name}": some for name, some in styles.names.items()}
    for name in "scorer", "calibration", "shingles":
        for field in fields(part := getattr(styles, name)):
            value = getattr(part, field.name)
            arrays[f"{name}/{field.name}"] = value if isinstance(value, list) else np.asarray(value)
    write_archive(path, _CONTENT, msgspec.to_builtins(manifest), arrays)


def load(path: FilePath, expected: list[str]) -> tuple[Styles, dict[str, Any], list[str]]:
    """The styles, the parameters, which must be those `expected`, and the notes of training."""
    with read_archive(path, _CONTENT) as (data, saved):
        if "method" not in data:
            data, saved = _migrated(data, saved.as_dict())
        manifest = msgspec.convert(data, _Manifest)
        method, classes = manifest.method, decode(manifest.classes)
        background = decode(manifest.background)
        expect(1 <= method.tokeniser <= LATEST, "it was made with another tokeniser")
        expect(list(manifest.parameters) == expected, "its parameters are not an attributor's")
        expect(method.sets and set(method.sets) <= set(FEATURE_SETS), "its features are unknown")
        expect(method.passage_words >= SHORTEST_PASSAGE, "its passages are too short")
        expect(method.ngram in (None, *range(1, LONGEST_NGRAM + 1)), "its n-grams are too long")
        n_authors = len(classes) + len(background)
        distinct = len({*classes, *background}) == n_authors > 1
        expect(classes and distinct, "it lacks two distinct authors")
        names = {name: saved.strings(f"names/{name}") for name in method.sets}
        shape = n_authors, sum(map(len, names.values()))
        styles = Styles(
            method,
            classes,
            names,
            _scorer(saved.under("scorer/"), method.learner, *shape),
            _calibration(saved.under("calibration/"), n_authors),
            saved.counts("rates", *shape),
            saved.integers("extents", n_authors, 2),
            manifest.common,
            background,
            _shingles(saved.under("shingles/")),
        )
        parameters = {name: decode(value) for name, value in manifest.parameters.items()}
        return styles, parameters, [note for note in manifest.notes if not _OF_ONE_RUN.match(note)]


def _migrated(data: dict[str, Any], old: dict[str, Any]) -> tuple[dict[str, Any], Saved]:
    """A file of format 1 or 2 in today's layout, under which it answers as it did."""
    arrays = {
        name.replace("floors/", "calibration/").replace("fingerprints/", "shingles/"): array
        for name, array in old.items()
    }
    parameters = data["parameters"]
    if data["format"] == 1:
        # It counted every word, measured no error rates, and kept no shingles.
        parameters |= {"most_frequent": None, "culling": 0, "ngram": None}
        parameters |= {"keep_names": True, "keep_pronouns": True, "stop_words": None}
        for then, now in ("leanings", "biases"), ("sharpnesses", "slopes"), ("usuals", "scales"):
            arrays[f"calibration/{now}"] = arrays[f"calibration/{then}"]
        none = np.zeros(0, np.int64)
        arrays |= {"shingles/hashes": none, "shingles/works": none, "shingles/names": []}
        # Its Deltas measured texts of every length in the deviations of passages.
        arrays["scorer/work_deviations"] = arrays.get("scorer/deviations")
        arrays["scorer/sizes"] = np.ones(2)
    for name in "calibration/false_acceptances", "calibration/false_rejections":
        arrays[name] = np.asarray(arrays.get(name, 0 * arrays["calibration/sizes"]), np.float64)
    # They had no "unsure": whatever reached the floor was named.
    arrays["calibration/bars"] = arrays["calibration/floors"]
    arrays["calibration/confidence"] = np.array(0.0)
    for name in "outsiders", "works":
        arrays[f"calibration/{name}"] = np.array(data.get(f"{name}_tried", 0))
    return {"background": []} | data | {"method": data["recipe"]}, Saved(arrays)


def _scorer(saved: Saved, learner: str, n_authors: int, n_features: int) -> StyleScorer:
    if "children" in saved:
        return _tree(saved, n_authors, n_features)
    centroids = saved.floats("centroids", n_authors, n_features)
    if learner in ("delta", "cosine"):
        deviations, sizes = saved.floats("deviations", n_features), saved.floats("sizes", 2)
        of_works = saved.floats("work_deviations", n_features)
        expect(min(*sizes, deviations.min(), of_works.min()) > 0, "a deviation is not positive")
        parts = saved.floats("means", n_features), deviations, centroids, of_works, sizes
        return Burrows(*parts) if learner == "delta" else Cosine(*parts)
    weights = saved.floats("weights", n_authors, n_features)
    return WeightedSum(saved.counts("power"), weights, saved.floats("biases", n_authors), centroids)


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
    scales = saved.floats("scales", n, n_authors)
    expect((scales > 0).all(), "a scale of resemblance is not positive")
    return Calibration(
        sizes,
        saved.floats("biases", n, n_authors),
        saved.counts("slopes", n),
        saved.floats("centres", n, n_authors),
        scales,
        saved.floats("floors", n),
        saved.floats("bars", n),
        saved.counts("false_acceptances", n),
        saved.counts("false_rejections", n),
        float(saved.counts("confidence")),
        int(saved.integers("outsiders")),
        int(saved.integers("works")),
    )


def _shingles(saved: Saved) -> Shingles:
    hashes, names = saved.integers("hashes", None), saved.strings("names")
    works = saved.integers("works", len(hashes))
    expect(((works >= 0) & (works < len(names))).all(), "a shingle lacks its work")
    return Shingles(hashes, works, names)
