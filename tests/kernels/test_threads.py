import pytest

from deciban import DecibanError
from deciban.kernels.threads import in_order, thread_count


def test_threads_keep_the_order_and_read_only_a_little_ahead():
    taken = []
    results = in_order(lambda x: x * x, (taken.append(i) or i for i in range(50)), 3)
    assert next(results) == 0
    assert len(taken) == 3
    assert list(results) == [i * i for i in range(1, 50)]


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_a_wrong_number_of_threads_is_refused(n_jobs):
    with pytest.raises(DecibanError, match="n_jobs"):
        thread_count(n_jobs)
