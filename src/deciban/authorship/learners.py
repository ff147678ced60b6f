"""The learners. Each turns a sample of passages into a scorer."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from deciban.authorship.c45 import c45
from deciban.authorship.features import Sparse, membership, raised, totals_and_peaks
from deciban.authorship.scorers import Burrows, Cosine, Linear, Scorer, Tree
from deciban.errors import DecibanError, require, suggestion
from deciban.kernels.arrays import Floats, Ints

# Relative to the summed variance of the features. Accuracy is flat to a factor of four each way.
_RIDGE_PENALTY = 2e-4
# The share of the residual at which the solver stops.
_TOLERANCE = 0.01
# A few uses fall in one work by chance, so each feature is credited with this many in others.
_BENEFIT_OF_DOUBT = 30
_BLOCK = 2000
_WINNOW_RATE = 0.01
_WINNOW_ROUNDS = 10


@dataclass(frozen=True)
class Sample:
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


def rates_of(counts: Sparse, sizes: Ints | Floats) -> Sparse:
    rates = np.repeat(
        sizes.astype(np.result_type(counts.dtype, np.float32)), np.diff(counts.indptr)
    )
    np.divide(counts.data, rates, out=rates)
    return sp.csr_array((rates, counts.indices.copy(), counts.indptr), shape=counts.shape)


def blocks(n_rows: int) -> list[slice]:
    """Rows to take at a time, where scipy would work on copies of them all."""
    return [slice(start, start + _BLOCK) for start in range(0, max(n_rows, 1), _BLOCK)]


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


def _trust(sample: Sample) -> Floats:
    """Under 1 for a feature that is mostly in one work, as a heroine's name is."""
    totals, peaks = totals_and_peaks(membership(sample.works) @ sample.counts)
    elsewhere = 1 - peaks / (totals + _BENEFIT_OF_DOUBT)
    words_elsewhere = 1 - np.bincount(sample.works, sample.sizes).max() / sample.sizes.sum()
    return np.asarray(np.minimum(1, elsewhere / min(0.5, words_elsewhere)))


def _scaled(values: Sparse, scales: Floats) -> Sparse:
    data = values.data * scales.astype(np.float32)[values.indices]
    return sp.csr_array((data, values.indices.copy(), values.indptr), values.shape)


def _on_roots(sample: Sample, weights: Floats, mean: Floats) -> Linear:
    """The average text scores 0 for everybody. Fitted intercepts favour the prolific authors."""
    return Linear(np.array(0.5), weights, -weights @ mean, means_by(sample.authors, sample.roots))


def ridge(sample: Sample) -> Scorer:
    """Penalised least squares: each author's mean, less the overall one, over the covariance."""
    row_weights = tempered_weights(sample.authors)
    mean, variance = _moments(sample.roots, row_weights)
    scales = _scales(variance, _trust(sample))
    centroids = means_by(sample.authors, sample.roots)
    x, by_feature = sample.roots, scales[:, None]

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
    noise = np.diag(reach) - np.bincount(sample.authors, row_weights) @ reach**2
    weights = (solution * np.maximum(noise, 1e-6) ** -0.25).T * scales
    return Linear(np.array(0.5), weights, -weights @ mean, centroids)


def _conjugate_gradients(times: Callable[[Floats], Floats], targets: Floats) -> Floats:
    """Solve a positive definite system for all the columns at once, which scipy cannot do."""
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


def naive_bayes(sample: Sample) -> Scorer:
    """Multinomial, with Laplace smoothing and equal priors. Scores are per word."""
    from deciban.estimators import NaiveBayes

    model = NaiveBayes(columns="multinomial", alpha=1.0, priors="uniform")
    model.fit(sample.counts, sample.authors)
    each_alone = sp.eye_array(sample.counts.shape[1], format="csr")
    weights = model.predict_log_proba(each_alone).T
    centroids = means_by(sample.authors, sample.rates)
    return Linear(np.array(1.0), weights, np.zeros(len(weights)), centroids)


def tree(sample: Sample) -> Scorer:
    learner = require("sklearn.tree", "authors").DecisionTreeClassifier
    grown = learner(criterion="entropy", random_state=0).fit(sample.rates, sample.authors).tree_
    children = np.column_stack([grown.children_left, grown.children_right])
    return Tree(np.maximum(grown.feature, 0), grown.threshold.copy(), children, grown.value[:, 0])


def winnow(sample: Sample) -> Scorer:
    """Balanced Winnow for real values and many classes, averaged over its updates.

    Each author has a positive and a negative weight per feature. Unless a passage's author leads
    by a margin, theirs are multiplied and divided by exp(rate × z-score), and the best rival's
    the other way. The pair is then always e^t and e^-t, so only t is kept.
    """
    roots, authors = sample.roots, sample.authors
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
    return _on_roots(sample, summed / updates * scales, mean)


def _scikit_linear(sample: Sample, learner: Any) -> Linear:
    row_weights = tempered_weights(sample.authors)
    mean, variance = _moments(sample.roots, row_weights)
    scales = _scales(variance)
    x = _scaled(sample.roots, scales)
    with warnings.catch_warnings():
        # Calibration measures the scorer as it is, however near the optimum it stopped.
        warnings.simplefilter("ignore", require("sklearn.exceptions", "authors").ConvergenceWarning)
        learner.fit(x, sample.authors, sample_weight=row_weights)
    weights = learner.coef_ * scales
    if len(weights) == 1:
        weights = np.vstack([-weights, weights]) / 2
    return _on_roots(sample, weights, mean)


def regression(sample: Sample) -> Scorer:
    """Multinomial logistic regression: the posterior's mode under a Gaussian prior."""
    learner = require("sklearn.linear_model", "authors").LogisticRegression
    return _scikit_linear(sample, learner(C=1e4, max_iter=200))


def svm(sample: Sample) -> Scorer:
    learner = require("sklearn.svm", "authors").LinearSVC
    return _scikit_linear(sample, learner(C=3e3, dual=True, tol=0.05, random_state=0))


def _z_scored(sample: Sample) -> tuple[Floats, ...]:
    """The fields of a Delta, in which each work counts once."""
    by_work = membership(sample.works)
    lengths = by_work @ sample.sizes
    works = rates_of(by_work @ sample.counts, lengths)
    mean, of_works = _moments(works, np.full(len(lengths), 1 / len(lengths)))
    of_passages = _moments(sample.rates, np.full(len(sample.sizes), 1 / len(sample.sizes)))[1]
    deviations = np.sqrt(np.where(of_passages > 0, of_passages, 1))
    authors = sample.authors[np.unique(sample.works, return_index=True)[1]]
    centroids = (means_by(authors, works) - mean) / deviations
    sizes = np.array([np.median(sample.sizes), max(np.median(lengths), np.median(sample.sizes))])
    return (
        mean,
        deviations,
        centroids,
        np.sqrt(np.where(of_works > 0, of_works, deviations**2)),
        sizes,
    )


LEARNERS: dict[str, Callable[[Sample], Scorer]] = {
    "nb": naive_bayes,
    "tree": tree,
    "winnow": winnow,
    "bmr": regression,
    "svm": svm,
    "delta": lambda sample: Burrows(*_z_scored(sample)),
    "cosine": lambda sample: Cosine(*_z_scored(sample)),
    "ridge": ridge,
    "c45": lambda sample: c45(sample.rates, sample.authors),
}


def named(learner: str) -> str:
    name = str(learner).strip().lower()
    if name not in LEARNERS:
        raise DecibanError(f"{learner!r} is no learner. {suggestion(learner, LEARNERS)}")
    return name
