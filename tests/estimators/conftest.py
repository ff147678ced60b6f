import pytest

from deciban.estimators.loading import ESTIMATORS


@pytest.fixture(params=ESTIMATORS.values(), ids=ESTIMATORS)
def estimator_class(request):
    return request.param
