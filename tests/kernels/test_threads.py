import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from deciban import DecibanError
from deciban.kernels.threads import ONE_BLAS_THREAD, in_order, job_threads, lending, thread_count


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


def test_libraries_learn_the_threads_of_the_job():
    with lending(5):
        assert job_threads() == 5
    assert list(in_order(lambda _: job_threads(), range(2), 3)) == [3, 3]
    assert job_threads() == thread_count(None)


def test_blas_keeps_to_one_thread_until_the_last_caller_leaves():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        before = threads()
        with ONE_BLAS_THREAD:
            assert ONE_BLAS_THREAD(threads)() == threads() <= {1}
        assert threads() == before
