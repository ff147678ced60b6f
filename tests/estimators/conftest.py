import pytest

from deciban import NaiveBayes, NaiveBayesRegressor, TunedNaiveBayes
from deciban.estimators.loading import ESTIMATORS


@pytest.fixture(params=ESTIMATORS.values(), ids=ESTIMATORS)
def estimator_class(request):
    return request.param


@pytest.fixture(params=[NaiveBayes, TunedNaiveBayes])
def classifier_class(request):
    return request.param


@pytest.fixture
def target(estimator_class):
    """The column of the tickets that the estimator can predict."""
    return "seats" if estimator_class is NaiveBayesRegressor else "team"


@pytest.fixture
def chances(estimator_class):
    """The method that gives the probability of each class, tag or step."""
    is_regressor = estimator_class is NaiveBayesRegressor
    return estimator_class.predict_distribution if is_regressor else estimator_class.predict_proba
