"""The learners. Each turns a training set of passages into a scorer."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from deciban.authorship.c45 import c45
from deciban.authorship.features import Sparse, membership, raised, rates_of, totals_and_peaks
from deciban.authorship.scorers import Burrows, Cosine, StyleScorer, WeightedSum, blocks
from deciban.errors import DecibanError, require, suggestion
from deciban.kernels.arrays import Floats, Ints

# Relative to the summed variance of the features. Accuracy is flat to a factor of four each way.
_RIDGE_PENALTY = 2e-4
# The share of the residual at which the solver stops.
_TOLERANCE = 0.01
# A few uses fall in one work by chance, so each feature is credited with this many in others.
_BENEFIT_OF_DOUBT = 30
_WINNOW_RATE = 0.01
_WINNOW_ROUNDS = 10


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


def tempered_weights(authors: Ints) -> Floats:
    """Passage weights that sum to 1 and give an author the square root of their share.

    Unweighted, prolific authors claim every doubtful text; fully balanced, a few passages do.
    """
    weights = np.bincount(authors)[authors] ** -0.5
    return np.asarray(weights / weights.sum())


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


def _on_roots(known: TrainingSet, weights: Floats, mean: Floats) -> WeightedSum:
    """The average text scores 0 for everybody. Fitted intercepts favour the prolific authors."""
    return WeightedSum(
        np.array(0.5), weights, -weights @ mean, means_by(known.authors, known.roots)
    )


def ridge(known: TrainingSet) -> StyleScorer:
    """Penalised least squares: each author's mean, less the overall one, over the covariance."""
    row_weights = tempered_weights(known.authors)
    mean, variance = _moments(known.roots, row_weights)
    scales = _scales(variance, _trust(known))
    centroids = means_by(known.authors, known.roots)
    x, by_feature = known.roots, scales[:, None]

    def covariance_times(directions: Floats) -> Floats:
        # Centring and scaling here leave x sparse, and need no copy of it.
        fitted = x @ (by_feature * directions).astype(np.float32) - (mean * scales) @ directions
        weighted = (row_weights[:, None] * fitted).astype(np.float32)
        return np.asarray(by_feature * (x.T @ weighted) + _RIDGE_PENALTY * directions)

    targets = ((centroids - mean) * scales).T
    solution = _conjugate_gradients(covariance_times, targets)
    # A thinly attested author's scores spread more widely about their means; this takes half of
    # that out. `reach[a, b]` is the mean score of author a's passages for author b.
    reach = targets.T @ solution
    noise = np.diag(reach) - np.bincount(known.authors, row_weights) @ reach**2
    weights = (solution * np.maximum(noise, 1e-6) ** -0.25).T * scales
    return WeightedSum(np.array(0.5), weights, -weights @ mean, centroids)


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
    mean, variance = _moments(roots, tempered_weights(authors))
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
    return _on_roots(known, summed / updates * scales, mean)


def _scikit_linear(known: TrainingSet, learner: Any) -> WeightedSum:
    row_weights = tempered_weights(known.authors)
    mean, variance = _moments(known.roots, row_weights)
    scales = _scales(variance)
    x = known.roots @ sp.diags_array(scales.astype(np.float32))
    with warnings.catch_warnings():
        # Calibration measures the scorer as it is, however near the optimum it stopped.
        warnings.simplefilter("ignore", require("sklearn.exceptions", "authors").ConvergenceWarning)
        learner.fit(x, known.authors, sample_weight=row_weights)
    weights = learner.coef_ * scales
    if len(weights) == 1:
        weights = np.vstack([-weights, weights]) / 2
    return _on_roots(known, weights, mean)


def regression(known: TrainingSet) -> StyleScorer:
    """Multinomial logistic regression: the posterior's mode under a Gaussian prior."""
    learner = require("sklearn.linear_model", "authors").LogisticRegression
    return _scikit_linear(known, learner(C=1e4, max_iter=200))


def svm(known: TrainingSet) -> StyleScorer:
    learner = require("sklearn.svm", "authors").LinearSVC
    return _scikit_linear(known, learner(C=3e3, dual=True, tol=0.05, random_state=0))


def _z_scored(known: TrainingSet) -> tuple[Floats, ...]:
    """The fields of a Delta, in which each work counts once."""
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
    return mean, deviations, centroids, work_deviations, sizes


LEARNERS: dict[str, Callable[[TrainingSet], StyleScorer]] = {
    "nb": naive_bayes,
    "winnow": winnow,
    "bmr": regression,
    "svm": svm,
    "delta": lambda known: Burrows(*_z_scored(known)),
    "cosine": lambda known: Cosine(*_z_scored(known)),
    "ridge": ridge,
    "c45": lambda known: c45(known.rates, known.authors),
}


def named(learner: str) -> str:
    name = str(learner).strip().lower()
    if name not in LEARNERS:
        raise DecibanError(f"{learner!r} is no learner. {suggestion(learner, LEARNERS)}")
    return name
