import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from scipy import sparse
from sklearn import naive_bayes
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from deciban import DecibanError, NaiveBayes

RNG = np.random.default_rng(0)
Y = RNG.choice(3, 300, p=[0.5, 0.3, 0.2])
WEIGHTS = RNG.random(300) * 3
NUMBERS = RNG.normal(size=(300, 6)) * (1 + Y[:, None]) + Y[:, None]
COUNTS = RNG.poisson(RNG.random((3, 12))[Y] * 2)
FLAGS = (COUNTS > 0).astype(int)
LEVELS = np.minimum(COUNTS, 2)


@parametrize_with_checks([NaiveBayes()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(
    ("family", "peer", "X"),
    [
        ("normal", naive_bayes.GaussianNB(var_smoothing=0), NUMBERS),
        ("bernoulli", naive_bayes.BernoulliNB(alpha=0.3), FLAGS),
        ("bernoulli", naive_bayes.BernoulliNB(alpha=0.3), sparse.csr_array(COUNTS)),
        ("categorical", naive_bayes.CategoricalNB(alpha=0.3), LEVELS),
        ("multinomial", naive_bayes.MultinomialNB(alpha=0.3), COUNTS),
        ("multinomial", naive_bayes.MultinomialNB(alpha=0.3), sparse.csc_matrix(COUNTS / 3)),
        ("multinomial", naive_bayes.MultinomialNB(alpha=np.arange(1, 13) / 4), COUNTS),
        ("complement", naive_bayes.ComplementNB(alpha=0.3), COUNTS),
        ("complement", naive_bayes.ComplementNB(alpha=0.3), sparse.csr_array(COUNTS)),
    ],
)
def test_probabilities_agree(family, peer, X, weights):
    ours = NaiveBayes(columns=family, alpha=getattr(peer, "alpha", 1)).fit(X, Y, weights)
    peer.fit(X, Y, sample_weight=weights)
    assert np.abs(ours.predict_proba(X) - peer.predict_proba(X)).max() < 1e-9
    assert np.abs(ours.predict_log_proba(X) - peer.predict_log_proba(X)).max() < 1e-9


@pytest.mark.parametrize("ngrams", [1, 3])
@pytest.mark.parametrize("family", ["Multinomial", "Complement", "Bernoulli"])
def test_text_agrees(family, ngrams, tickets):
    frame = pd.read_csv(tickets)
    known, new = frame[:60], frame[60:]
    words = CountVectorizer(token_pattern=r"\w+", ngram_range=(1, ngrams))
    peer = make_pipeline(words, getattr(naive_bayes, f"{family}NB")()).fit(
        known.message, known.team
    )
    ours = NaiveBayes(columns=family.lower(), ngrams=ngrams).fit(list(known.message), known.team)
    assert (
        np.abs(ours.predict_proba(list(new.message)) - peer.predict_proba(new.message)).max() < 1e-9
    )


def test_pipelines_and_searches(tickets):
    frame = pd.read_csv(tickets)
    X, y = frame.drop(columns="team"), frame.team
    assert cross_val_score(NaiveBayes(), X, y, cv=3).min() > 0.8
    pipeline = make_pipeline(TfidfVectorizer(), NaiveBayes())
    assert cross_val_score(pipeline, X.message, y, cv=3, scoring="roc_auc_ovr").min() > 0.9
    search = GridSearchCV(NaiveBayes(), {"alpha": [1, 1e6]}, cv=3, scoring="neg_log_loss").fit(X, y)
    assert search.best_params_ == {"alpha": 1}


def test_weights_are_routed():
    with sklearn.config_context(enable_metadata_routing=True):
        routed = make_pipeline(NaiveBayes()).fit(NUMBERS, Y, sample_weight=WEIGHTS)
    assert routed[0].class_count_ == pytest.approx(np.bincount(Y, WEIGHTS))


def test_columns_go_by_name():
    frame = pd.DataFrame(NUMBERS, columns=list("abcdef"))
    model = NaiveBayes().fit(frame, Y)
    assert model.feature_names_in_.tolist() == list("abcdef")
    assert (model.predict_proba(frame.iloc[:, ::-1]) == model.predict_proba(frame)).all()
    with pytest.raises(DecibanError, match="'c' cannot be found"):
        model.predict(frame.drop(columns="c"))
    assert not hasattr(model.fit(NUMBERS, Y), "feature_names_in_")


def test_skops_needs_to_trust_only_the_estimator(estimator_class, target, chances, tickets):
    model = estimator_class()
    if "costs" in model.get_params():
        model.set_params(costs={("sales", "billing"): 3})
    model.fit(tickets, target)
    data = skops.io.dumps(model)
    name = f"{estimator_class.__module__}.{estimator_class.__name__}"
    assert skops.io.get_untrusted_types(data=data) == [name]
    loaded = skops.io.loads(data, trusted=[name])
    assert loaded.get_params() == model.get_params()
    np.testing.assert_allclose(chances(loaded, tickets), chances(model, tickets))
