"""The learners, and the scorers that they leave: a few arrays that score passages and explain it.

`scores` takes rates (passages, features) and gives (passages, authors). `shares` says how much each
feature adds to the lead of one author over another, in passages of `sizes` words as one text. It
is measured from a text halfway between the two, or in a tree from the root, so what is left over is
the model's own leaning.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import scipy.sparse as sp

from deciban.authorship.c45 import Tree, c45
from deciban.authorship.features import Sparse, membership, raised, rates_of, totals_and_peaks
from deciban.errors import require
from deciban.kernels.arrays import Floats, Ints

# Relative to the summed variance of the features. Accuracy is flat to a factor of four each way.
_RIDGE_PENALTY = 2e-4
# The share of the residual at which the solver stops.
_TOLERANCE = 0.01
# A few uses fall in one work by chance, so each feature is credited with this many in others.
_BENEFIT_OF_DOUBT = 30
_WINNOW_RATE, _WINNOW_ROUNDS = 0.01, 10
# Passages that are copied at a time, and that are made dense at a time.
_BLOCK, _DENSE_BLOCK = 2000, 64


def blocks(n_rows: int, size: int = _BLOCK) -> list[slice]:
    """Rows to take at a time, where scipy would work on copies of them all."""
    return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]


@dataclass(frozen=True)
class TrainingSet:
    """Training passages: counts (passages, features), words, authors from 0 up, and works."""

    counts: Sparse
    sizes: Ints
    authors: Ints
    works: Ints

    @cached_property
    def rates(self) -> Sparse:
        return rates_of(self.counts, self.sizes)

    @cached_property
    def roots(self) -> Sparse:
        """The square root steadies a rate's variance, so one burst of a word counts for less."""
        roots = rates_of(self.counts, self.sizes)
        np.sqrt(roots.data, out=roots.data)
        return roots

    @cached_property
    def weights(self) -> Floats:
        """Passage weights that sum to 1 and give an author the square root of their share.

        Unweighted, prolific authors claim every doubtful text; fully balanced, a few passages do.
        """
        weights = np.bincount(self.authors)[self.authors] ** -0.5
        return np.asarray(weights / weights.sum())

    def on_roots(self, weights: Floats, mean: Floats) -> "WeightedSum":
        """The average text scores 0 for all. Fitted intercepts favour the prolific authors."""
        return WeightedSum(np.array(0.5), weights, -weights @ mean, self.centroids)

    @cached_property
    def centroids(self) -> Floats:
        return means_by(self.authors, self.roots)


def means_by(groups: Ints, values: Sparse) -> Floats:
    summing = membership(groups)
    return np.asarray((summing @ values).toarray() / summing.sum(axis=1)[:, None], np.float64)


def _moments(values: Sparse, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's weighted mean and variance. A constant column's variance is exactly zero."""
    mean, square = np.zeros((2, values.shape[1]))
    for rows in blocks(len(weights)):
        block = values[rows]
        mean += weights[rows] @ block
        square += weights[rows] @ raised(block, 2)
    variance = square - mean**2
    return mean, np.where(variance > 1e-5 * square, variance, 0)


@dataclass(frozen=True)
class WeightedSum:
    """A weighted sum of rates raised to `power`, whose means by author are the `centroids`."""

    power: Floats
    weights: Floats
    biases: Floats
    centroids: Floats

    def scores(self, rates: Sparse) -> Floats:
        return np.asarray(raised(rates, float(self.power)) @ self.weights.T + self.biases)

    def shares(self, rates: Sparse, sizes: Ints, author: int, rival: int) -> Floats:
        mean = raised(rates, float(self.power)).T @ (sizes / sizes.sum())
        halfway = (self.centroids[author] + self.centroids[rival]) / 2
        return np.asarray((self.weights[author] - self.weights[rival]) * (mean - halfway))


@dataclass(frozen=True)
class Delta:
    """Burrows's: minus the mean gap between a text's z-scores and each author's `centroids`.

    Those are in the `deviations` of passages, which are mostly sampling noise. In a whole book that
    noise is gone, and they would weigh its words wrongly. So from `sizes[0]` words to `sizes[1]`,
    deviations go over into the `work_deviations`.
    """

    means: Floats
    deviations: Floats
    centroids: Floats
    work_deviations: Floats
    sizes: Floats

    @classmethod
    def fit(cls, known: TrainingSet) -> Self:
        """Each work counts once."""
        by_work = membership(known.works)
        lengths = by_work @ known.sizes
        works = rates_of(by_work @ known.counts, lengths)
        mean, of_works = _moments(works, np.full(len(lengths), 1 / len(lengths)))
        of_passages = _moments(known.rates, np.full(len(known.sizes), 1 / len(known.sizes)))[1]
        deviations = np.sqrt(np.where(of_passages > 0, of_passages, 1))
        authors = known.authors[np.unique(known.works, return_index=True)[1]]
        centroids = (means_by(authors, works) - mean) / deviations
        sizes = np.array([np.median(known.sizes), max(np.median(lengths), np.median(known.sizes))])
        work_deviations = np.sqrt(np.where(of_works > 0, of_works, deviations**2))
        return cls(mean, deviations, centroids, work_deviations, sizes)

    def terms(self, z: Floats, centroid: Floats) -> Floats:
        return np.asarray(np.abs(z - centroid) / -z.shape[1])

    def _terms(self, rates: Sparse, words: Floats | Ints | None, authors: Any) -> Iterator[Floats]:
        """Each author's (texts, features). Texts are passages, unless their `words` are given."""
        deviations = self.deviations[None]
        if words is not None and self.sizes[1] > self.sizes[0]:
            noise = np.interp(1 / words, 1 / self.sizes[::-1], [0, 1])[:, None]
            deviations = np.sqrt(noise * deviations**2 + (1 - noise) * self.work_deviations**2)
        z, scales = (rates.toarray() - self.means) / deviations, self.deviations / deviations
        return (self.terms(z, centroid * scales) for centroid in self.centroids[authors])

    def scores(self, rates: Sparse, words: Floats | Ints | None = None) -> Floats:
        parts = []
        for rows in blocks(rates.shape[0], _DENSE_BLOCK):
            terms = self._terms(rates[rows], None if words is None else words[rows], slice(None))
            parts.append([own.sum(axis=1) for own in terms])
        return np.hstack(parts).T

    def shares(self, rates: Sparse, sizes: Ints, author: int, rival: int) -> Floats:
        words = sizes.sum(keepdims=True)
        own, other = self._terms(sp.csr_array(sizes[None] / words) @ rates, words, [author, rival])
        return np.asarray(own[0] - other[0])


class Cosine(Delta):
    """The cosine of the angle."""

    def terms(self, z: Floats, centroid: Floats) -> Floats:
        lengths = (np.linalg.norm(z, axis=1) * np.linalg.norm(centroid, axis=1))[:, None]
        return np.asarray(z * (centroid / np.where(lengths > 0, lengths, 1)))


StyleScorer: TypeAlias = WeightedSum | Delta | Tree


@dataclass(frozen=True)
class ScoredPassages:
    """Passages of `sizes` words, with their counts: (passages, features).

    A learner that was fitted to passages scores a longer text by the mean over its passages.
    Delta is a distance between whole texts, so there the counts are added up first.
    """

    scorer: StyleScorer
    counts: Sparse
    sizes: Ints

    @cached_property
    def scores(self) -> Floats:
        """(passages, authors)"""
        parts = (rates_of(self.counts[rows], self.sizes[rows]) for rows in blocks(len(self.sizes)))
        return np.vstack([self.scorer.scores(rates) for rates in parts])

    def pooled(self, summing: Sparse) -> tuple[Floats, Floats]:
        """The scores and sizes of texts, where `summing` (texts, passages) marks their passages."""
        totals = summing @ self.sizes.astype(np.float64)
        if isinstance(self.scorer, Delta):
            return self.scorer.scores(rates_of(summing @ self.counts, totals), totals), totals
        return summing @ (self.scores * self.sizes[:, None]) / totals[:, None], totals


def _scales(variance: Floats, trust: Floats | float = 1.0) -> Floats:
    """Multipliers that go halfway to z-scores and leave a summed variance of 1.

    Full z-scores make as much of a rare word's noise as of a common word's signal.
    """
    scales = trust * np.where(variance > 0, variance, np.inf) ** -0.25
    return np.asarray(scales / (np.sqrt(scales**2 @ variance) or 1))


def _trust(known: TrainingSet) -> Floats:
    """Under 1 for a feature that is mostly in one work, as a heroine's name is."""
    totals, peaks = totals_and_peaks(membership(known.works) @ known.counts)
    elsewhere = 1 - peaks / (totals + _BENEFIT_OF_DOUBT)
    words_elsewhere = 1 - np.bincount(known.works, known.sizes).max() / known.sizes.sum()
    return np.asarray(np.minimum(1, elsewhere / min(0.5, words_elsewhere)))


def ridge(known: TrainingSet) -> StyleScorer:
    """Penalised least squares: each author's mean, less the overall one, over the covariance."""
    mean, variance = _moments(known.roots, known.weights)
    scales = _scales(variance, _trust(known))
    x, by_feature = known.roots, scales[:, None]

    def covariance_times(directions: Floats) -> Floats:
        # Centring and scaling here leave x sparse, and need no copy of it.
        fitted = x @ (by_feature * directions).astype(np.float32) - (mean * scales) @ directions
        weighted = (known.weights[:, None] * fitted).astype(np.float32)
        return np.asarray(by_feature * (x.T @ weighted) + _RIDGE_PENALTY * directions)

    targets = ((known.centroids - mean) * scales).T
    solution = _conjugate_gradients(covariance_times, targets)
    # A thinly attested author's scores spread more widely about their means; this takes half of
    # that out. `reach[a, b]` is the mean score of author a's passages for author b.
    reach = targets.T @ solution
    noise = np.diag(reach) - np.bincount(known.authors, known.weights) @ reach**2
    return known.on_roots((solution * np.maximum(noise, 1e-6) ** -0.25).T * scales, mean)


def _conjugate_gradients(times: Callable[[Floats], Floats], targets: Floats) -> Floats:
    """Solve a positive definite system for all the columns at once, which scipy cannot do.

    Each column takes its own steps. Stacked as one system, they would stop at uneven scales.
    """
    solution, residual, direction = np.zeros(targets.shape), targets.copy(), targets.copy()
    error = first_error = (residual**2).sum(axis=0)
    for _ in range(200):
        unsolved = error > _TOLERANCE**2 * first_error
        if not unsolved.any():
            break
        product = times(direction)
        step = unsolved * error / np.where(unsolved, (direction * product).sum(axis=0), 1)
        solution += step * direction
        residual -= step * product
        error, previous = (residual**2).sum(axis=0), error
        direction = residual + error / np.where(unsolved, previous, np.inf) * direction
    return solution


def naive_bayes(known: TrainingSet) -> StyleScorer:
    """Multinomial, with Laplace smoothing and equal priors. Scores are per word."""
    from deciban.estimators import NaiveBayes

    model = NaiveBayes(columns="multinomial", alpha=1.0, priors="uniform")
    model.fit(known.counts, known.authors)
    each_alone = sp.eye_array(known.counts.shape[1], format="csr")
    weights = model.predict_log_proba(each_alone).T
    centroids = means_by(known.authors, known.rates)
    return WeightedSum(np.array(1.0), weights, np.zeros(len(weights)), centroids)


def winnow(known: TrainingSet) -> StyleScorer:
    """Balanced Winnow for real values and many classes, averaged over its updates.

    Each author has a positive and a negative weight per feature. Unless a passage's author leads
    by a margin, theirs are multiplied and divided by exp(rate × z-score), and the best rival's
    the other way. The pair is then always e^t and e^-t, so only t is kept.
    """
    roots, authors = known.roots, known.authors
    mean, variance = _moments(roots, known.weights)
    scales = _scales(variance) * np.sqrt(len(mean))
    exponents = np.zeros((authors.max() + 1, len(mean)))
    weights, summed = np.zeros(exponents.shape), np.zeros(exponents.shape)
    margin, updates = _WINNOW_RATE * len(mean), 0
    random = np.random.default_rng(0)
    for _ in range(_WINNOW_ROUNDS):
        for row in random.permutation(len(authors)):
            cells = slice(roots.indptr[row], roots.indptr[row + 1])
            z = -mean
            z[roots.indices[cells]] += roots.data[cells]
            z *= scales
            author, scores = authors[row], weights @ z
            own, scores[author] = scores[author], -np.inf
            rival = scores.argmax()
            if own - scores[rival] <= margin:
                exponents[author] += _WINNOW_RATE * z
                exponents[rival] -= _WINNOW_RATE * z
                changed = [author, rival]
                weights[changed] = 2 * np.sinh(exponents[changed].clip(-30, 30))
                summed += weights
                updates += 1
    return known.on_roots(summed / updates * scales, mean)


def _scikit_linear(known: TrainingSet, module: str, name: str, **options: Any) -> WeightedSum:
    learner = getattr(require(f"sklearn.{module}", "authors"), name)(random_state=0, **options)
    mean, variance = _moments(known.roots, known.weights)
    scales = _scales(variance)
    x = known.roots @ sp.diags_array(scales.astype(np.float32))
    with warnings.catch_warnings():
        # Calibration measures the scorer as it is, however near the optimum it stopped.
        warnings.simplefilter("ignore", require("sklearn.exceptions", "authors").ConvergenceWarning)
        learner.fit(x, known.authors, sample_weight=known.weights)
    weights = learner.coef_ * scales
    if len(weights) == 1:
        weights = np.vstack([-weights, weights]) / 2
    return known.on_roots(weights, mean)


LEARNERS: dict[str, Callable[[TrainingSet], StyleScorer]] = {
    "nb": naive_bayes,
    "winnow": winnow,
    # Multinomial logistic regression: the posterior's mode under a Gaussian prior.
    "bmr": lambda x: _scikit_linear(x, "linear_model", "LogisticRegression", C=1e4, max_iter=200),
    "svm": lambda x: _scikit_linear(x, "svm", "LinearSVC", C=3e3, dual=True, tol=0.05),
    "delta": Delta.fit,
    "cosine": Cosine.fit,
    "ridge": ridge,
    "c45": lambda known: c45(known.rates, known.authors),
}
