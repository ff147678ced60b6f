"""The estimator that users hold: its options, its answers and its file."""

import os
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from deciban.authorship import features
from deciban.authorship.attribution import Attribution, attribution
from deciban.authorship.c45 import Tree
from deciban.authorship.calibration import NAMED, Calibration, ErrorRates, Verdicts
from deciban.authorship.corpus import Background, FilePath, Known, as_texts, as_works
from deciban.authorship.features import Method, known_name
from deciban.authorship.learners import LEARNERS, Cosine, Delta, StyleScorer, WeightedSum
from deciban.authorship.styles import Shingles, Styles, fitted
from deciban.counts.saved import Arrays, Saved, expect
from deciban.errors import DecibanError, DecibanTypeError, listing, warn
from deciban.estimators import protocol
from deciban.estimators.learning import warn_of_losses
from deciban.families.options import probability, whole
from deciban.kernels.arrays import Floats
from deciban.kernels.tokens import LATEST
from deciban.store import read_archive, write_archive
from deciban.store.values import decode, encode
from deciban.tables import Notes

# This note is about the texts of one run, and would be false of the next run's.
_OF_ONE_RUN = re.compile(r"Left [\d,]+ disputed files? out")


@dataclass(kw_only=True, eq=False, repr=False)
class Attributor:
    """Learns the styles of some authors, and says which of them wrote a text.

    `features` names feature sets, as a list or joined by "+". `function_words` (a file or a list)
    and `trees` (a file) replace the English lists of the sets "fw" and "sfl".

    `most_frequent` is the size of each set, `culling` the percentage of works in which a feature
    must occur, and `ngram` the length of the features of "mfw", "cw", "mfc" and "cng". The sets of
    words leave out `stop_words` (a file or a list), and names and pronouns unless they are kept.
    """

    features: str | Iterable[str] = "words+bigrams+punctuation"
    learner: str = "ridge"
    passage_words: int = 500
    function_words: FilePath | Iterable[str] | None = None
    trees: FilePath | None = None
    most_frequent: int | None = None
    culling: float = 0
    ngram: int | None = None
    keep_names: bool = False
    keep_pronouns: bool = True
    stop_words: FilePath | Iterable[str] | None = None

    _estimator_type = "classifier"
    get_params = protocol.get_params
    set_params = protocol.set_params
    __repr__ = protocol.describe
    __sklearn_tags__ = protocol.classifier_tags

    def fit(
        self,
        texts: Known,
        authors: Iterable[Any] | None = None,
        works: Iterable[Any] | None = None,
        background: Background | None = None,
    ) -> Self:
        """Learn from texts and their authors, or from a folder, a table or a `Corpus`.

        Where texts are chapters or passages, name their `works`. Otherwise the model is tried on
        books that it has partly seen, and comes out too sure of itself.

        A `background` of other authors' works, as `(texts, authors)`, a path or a `Corpus`, shows
        what an outsider looks like. They are never named. With one, a single candidate is enough.
        """
        method, notes = method_of(self), Notes()
        styles = fitted(as_works(texts, authors, works, background, notes), method, notes)
        warn_of_losses(notes)
        return self._hold(styles, notes.messages())

    def _hold(self, styles: Styles, notes: list[str]) -> Self:
        self.model_, self.notes_ = styles, notes
        plain = all(np.isscalar(label) for label in styles.classes)
        self.classes_ = np.array(styles.classes) if plain else np.fromiter(styles.classes, object)
        return self

    def _fitted(self) -> Styles:
        if not hasattr(self, "model_"):
            raise protocol.not_fitted("This attributor knows no authors yet. Call fit first.")
        return self.model_

    def _verdicts(self, texts: Iterable[str]) -> Verdicts:
        styles, texts = self._fitted(), as_texts(texts, Notes())
        verdicts, cautions = styles.verdicts(*styles.scored(texts), len(texts))
        if doubts := [f"Text {number}: {note}" for number, note in enumerate(cautions, 1) if note]:
            more = f" Other texts with such a note: {len(doubts) - 1:,}." * (len(doubts) > 1)
            warn(doubts[0] + more)
        return verdicts

    def predict_log_proba(self, texts: Iterable[str]) -> Floats:
        return self._verdicts(texts).log_probabilities

    def predict_proba(self, texts: Iterable[str]) -> Floats:
        """(texts, authors), in the order of `classes_`, supposing that one of them wrote each."""
        return np.exp(self._verdicts(texts).log_probabilities)

    def predict(self, texts: Iterable[str]) -> NDArray[Any]:
        """The likeliest of the known authors, however unlike them all a text is."""
        best = self._verdicts(texts).log_probabilities.argmax(axis=1)
        return np.asarray(self.classes_[best])

    def decide(self, texts: Iterable[str], min_confidence: float = 0.0) -> NDArray[np.object_]:
        """The author of each text where that is beyond doubt, and otherwise None.

        `attribute` tells "unsure" from "none of these". `min_confidence` can only raise the
        probability that a name takes.
        """
        least, verdicts = probability(min_confidence, "min_confidence"), self._verdicts(texts)
        authors = self.classes_[verdicts.log_probabilities.argmax(axis=1)].astype(object)
        unsure = np.exp(verdicts.log_probabilities.max(axis=1)) < least
        authors[(verdicts.answers != NAMED) | unsure] = None
        return np.asarray(authors)

    def attribute(self, text: str, top: int = 15) -> Attribution:
        """One text's ranked authors, its `top` strongest features, and its changes of hand."""
        if not isinstance(text, str):
            raise DecibanTypeError(f"attribute takes one string, not a {type(text).__name__}.")
        notes, top = Notes(), whole(top, "top", 0)
        return attribution(self._fitted(), as_texts([text], notes)[0], top, notes.messages())

    def error_rates(self, words: int) -> ErrorRates:
        """How often `decide` named an outsider, or missed the author, in texts of this length."""
        return self._fitted().calibration.error_rates(whole(words, "words"))

    def score(self, texts: Iterable[str], authors: Iterable[Any]) -> float:
        """The share of the texts that go to their true author."""
        predicted, truth = self.predict(texts).tolist(), list(authors)
        if len(truth) != len(predicted) or not truth:
            raise DecibanError(
                f"There are {len(predicted):,} texts and {len(truth):,} authors. Give one per text."
            )
        return float(np.mean([a == b for a, b in zip(predicted, truth, strict=True)]))

    def save(self, path: FilePath) -> None:
        """Write a file without pickle. It holds the features' names, but none of the texts."""
        styles, parameters = self._fitted(), self.get_params()
        for name, value in parameters.items():
            if isinstance(value, os.PathLike):
                parameters[name] = os.fspath(value)
            elif isinstance(value, Iterable) and not isinstance(value, str):
                parameters[name] = list(value)
        manifest = {
            "parameters": {name: encode(value) for name, value in parameters.items()},
            "notes": self.notes_,
            "method": asdict(styles.method),
            "classes": encode(styles.classes),
            "background": encode(styles.background),
            "common": styles.common,
        }
        arrays: Arrays = {"rates": styles.rates, "extents": styles.extents}
        arrays |= {f"names/{name}": some for name, some in styles.names.items()}
        for part in "scorer", "calibration", "shingles":
            for name, value in vars(getattr(styles, part)).items():
                arrays[f"{part}/{name}"] = value if isinstance(value, list) else np.asarray(value)
        write_archive(path, "attributor", manifest, arrays)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """The attributor that `save` wrote."""
        with read_archive(path, "attributor") as (data, saved):
            if "method" not in data:
                data, saved = _migrated(data, saved.as_dict())
            attributor = cls(**{name: decode(value) for name, value in data["parameters"].items()})
            expect(list(data["parameters"]) == list(cls().get_params()), "it lacks a parameter")
            notes = [note for note in data["notes"] if not _OF_ONE_RUN.match(note)]
            return attributor._hold(_styles(data, saved), notes)

    def get_metadata_routing(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.fit.add_request(param="works", alias=True)
        request.fit.add_request(param="background", alias=True)
        return request


def method_of(given: Attributor) -> Method:
    """Check an attributor's options, and read the word lists that they need."""
    sets, size, ngram = features.sets_named(given.features), given.most_frequent, given.ngram
    own, culling = {"fw": given.function_words, "sfl": given.trees}, given.culling
    if not isinstance(culling, Real) or not (culling == 0 or 1 <= float(culling) <= 100):
        raise DecibanError(f"culling is {culling!r}. Give a percentage from 1 to 100, or 0.")
    leaves_out = given.stop_words is not None or not given.keep_pronouns
    for what, is_given, suited in [
        ("A list of function words", own["fw"] is not None, ["fw"]),
        ("An outline of trees", own["sfl"] is not None, ["sfl"]),
        ("An n-gram size", ngram is not None, ["mfw", "cw", "mfc", "cng"]),
        ("A number of features", size is not None, features.SIZED),
        ("Leaving words out", leaves_out, features.OF_WORDS),
    ]:
        if is_given and not set(suited) & set(sets):
            raise DecibanError(
                f"{what} does not apply to {listing(sets)}. "
                f"Add {' or '.join(suited)} to the features."
            )
    lists = {"fw": features.function_words(given.function_words)} if "fw" in sets else {}
    lists |= {"sfl": features.trees(given.trees)} if "sfl" in sets else {}
    stop_words = [] if given.stop_words is None else features.entries(given.stop_words)
    return Method(
        sets,
        known_name(given.learner, LEARNERS, "learner"),
        whole(given.passage_words, "passage_words", features.SHORTEST_PASSAGE),
        lists,
        tuple(name for name in sets if name in ("fw", "pos", "sfl") and own.get(name) is None),
        None if size is None else whole(size, "most_frequent", 1, features.MOST_FEATURES),
        float(culling),
        None if ngram is None else whole(ngram, "ngram", 1, features.LONGEST_NGRAM),
        bool(given.keep_names),
        bool(given.keep_pronouns),
        tuple(sorted(set(" ".join(stop_words).split()))),
        LATEST,
    )


def _styles(data: dict[str, Any], saved: Saved) -> Styles:
    """The styles in a file, which must be such as training gives."""
    method = msgspec.convert(data["method"], Method)
    common = msgspec.convert(data["common"], dict[str, float])
    classes, background = decode(data["classes"]), decode(data["background"])
    n_authors, sets = len(classes) + len(background), set(method.sets)
    expect(classes and len({*classes, *background}) == n_authors > 1, "it lacks two authors")
    expect(sets and sets <= set(features.FEATURE_SETS), "its features are unknown")
    names = {name: saved.strings(f"names/{name}") for name in method.sets}
    shape = n_authors, sum(map(len, names.values()))
    scorer = _scorer(saved.under("scorer/"), method.learner, *shape)
    calibration = _calibration(saved.under("calibration/"), n_authors)
    rates, extents = saved.counts("rates", *shape), saved.integers("extents", n_authors, 2)
    rest = rates, extents, common, Shingles.load(saved.under("shingles/"))
    return Styles(method, classes, background, names, scorer, calibration, *rest)


def _scorer(saved: Saved, learner: str, n_authors: int, n_features: int) -> StyleScorer:
    if "children" in saved:
        return _tree(saved, n_authors, n_features)
    centroids = saved.floats("centroids", n_authors, n_features)
    if learner in ("delta", "cosine"):
        deviations, sizes = saved.floats("deviations", n_features), saved.floats("sizes", 2)
        of_works = saved.floats("work_deviations", n_features)
        expect(min(*sizes, deviations.min(), of_works.min()) > 0, "a deviation is not positive")
        parts = saved.floats("means", n_features), deviations, centroids, of_works, sizes
        return Delta(*parts) if learner == "delta" else Cosine(*parts)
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
    biases, centres = (saved.floats(name, n, n_authors) for name in ("biases", "centres"))
    limits = saved.floats("floors", n), saved.floats("bars", n)
    errors = saved.counts("false_acceptances", n), saved.counts("false_rejections", n)
    slopes, confidence = saved.counts("slopes", n), float(saved.counts("confidence"))
    tried = int(saved.integers("outsiders")), int(saved.integers("works"))
    return Calibration(sizes, biases, slopes, centres, scales, *limits, *errors, confidence, *tried)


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
