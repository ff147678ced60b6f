import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import MultinomialNB

from deciban.authorship.features import rates_of
from deciban.authorship.learners import LEARNERS, ScoredPassages, TrainingSet

AUTHORS = np.repeat([0, 1, 2], [40, 20, 10])


def drawn(seed):
    styles = np.random.default_rng(0).gamma(4, 1, (3, 30))
    counts = np.random.default_rng(seed).poisson(styles[AUTHORS])
    return TrainingSet(
        sp.csr_array(counts, dtype=np.float32), counts.sum(1), AUTHORS, np.arange(70)
    )


KNOWN, NEW = drawn(1), drawn(2)


@pytest.mark.parametrize("name", LEARNERS)
def test_every_learner_beats_naming_the_most_prolific(name):
    right = LEARNERS[name](KNOWN).scores(NEW.rates).argmax(axis=1) == AUTHORS
    assert right.mean() > (0.7 if name == "c45" else 0.9)


@pytest.mark.parametrize("name", LEARNERS)
def test_shares_explain_how_two_texts_leads_differ(name):
    scorer, gaps = LEARNERS[name](KNOWN), []
    for rows in slice(0, 70), slice(45, 50):
        rates = rates_of(NEW.counts[rows], NEW.sizes[rows])
        whole = sp.csr_array(np.ones((1, rates.shape[0])))
        (scores,), _ = ScoredPassages(scorer, NEW.counts[rows], NEW.sizes[rows]).pooled(whole)
        gaps.append(scores[0] - scores[1] - scorer.shares(rates, NEW.sizes[rows], 0, 1).sum())
    assert gaps[0] == pytest.approx(gaps[1], abs=1e-4)


def test_naive_bayes_agrees_with_scikit_learn():
    peer = MultinomialNB(alpha=1, fit_prior=False).fit(KNOWN.counts.astype(float), AUTHORS)
    scores = LEARNERS["nb"](KNOWN).scores(NEW.rates) * NEW.sizes[:, None]
    assert softmax(scores, axis=1) == pytest.approx(peer.predict_proba(NEW.counts), abs=1e-5)


def test_the_deltas_agree_with_scipy():
    known, new = KNOWN.rates.toarray(), NEW.rates.toarray()
    z, z_new = ((x - known.mean(axis=0)) / known.std(axis=0) for x in (known, new))
    profiles = [z[author == AUTHORS].mean(axis=0) for author in range(3)]
    burrows, cosine = (LEARNERS[name](KNOWN).scores(NEW.rates) for name in ("delta", "cosine"))
    assert -burrows == pytest.approx(cdist(z_new, profiles, "cityblock") / 30, abs=1e-4)
    assert 1 - cosine == pytest.approx(cdist(z_new, profiles, "cosine"), abs=1e-4)


def test_whole_books_get_the_usual_delta_of_z_scores_over_books():
    works = np.arange(70) // 10
    scorer = LEARNERS["cosine"](TrainingSet(KNOWN.counts, KNOWN.sizes, AUTHORS, works))
    books = KNOWN.counts.toarray().reshape(7, 10, 30).sum(axis=1)
    known, new = books / books.sum(axis=1)[:, None], NEW.counts[:40].sum(0) / NEW.sizes[:40].sum()
    z, z_new = ((x - known.mean(axis=0)) / known.std(axis=0) for x in (known, new[None]))
    profiles = [z[author == AUTHORS[::10]].mean(axis=0) for author in range(3)]
    found, _ = ScoredPassages(scorer, NEW.counts[:40], NEW.sizes[:40]).pooled(
        sp.csr_array(np.ones((1, 40)))
    )
    assert 1 - found == pytest.approx(cdist(z_new, profiles, "cosine"), abs=1e-4)


def test_ridge_agrees_with_scikit_learn(monkeypatch):
    monkeypatch.setattr("deciban.authorship.learners._TOLERANCE", 1e-6)
    roots = KNOWN.roots.toarray()
    weights = np.bincount(AUTHORS)[AUTHORS] ** -0.5
    weights /= weights.sum()
    deviations = np.sqrt(np.cov(roots.T, aweights=weights, bias=True).diagonal())
    scales = 1 / np.sqrt(deviations * deviations.sum())
    targets = np.eye(3)[AUTHORS] / np.bincount(AUTHORS, weights) - 1
    peer = Ridge(alpha=2e-4).fit(roots * scales, targets, sample_weight=weights)
    fitted = peer.predict(roots * scales)
    means = np.array([fitted[author == AUTHORS].mean(axis=0) for author in range(3)])
    noise = weights @ (fitted - means[AUTHORS]) ** 2 + 2e-4 * (peer.coef_**2).sum(axis=1)
    expected = peer.predict(NEW.roots.toarray() * scales) / noise**0.25
    assert LEARNERS["ridge"](KNOWN).scores(NEW.rates) == pytest.approx(expected, abs=1e-3)


def test_delta_measures_a_long_text_as_a_whole():
    scorer, counts = LEARNERS["delta"](KNOWN), NEW.counts[:40]
    whole = sp.csr_array(counts.sum(axis=0)[None] / NEW.sizes[:40].sum())
    pooled, _ = ScoredPassages(scorer, counts, NEW.sizes[:40]).pooled(
        sp.csr_array(np.ones((1, 40)))
    )
    assert pooled == pytest.approx(scorer.scores(whole), abs=1e-5)
