import os
import subprocess
import sys

import pytest

from deciban import DecibanError
from deciban.estimators.loading import ESTIMATORS
from deciban.kernels.choice import use_compiled
from deciban.kernels.threads import in_order, thread_count

SMALL_JOB = """
import sys, deciban
deciban.{}.fit("tickets.csv", "{}").save("m.deciban")
deciban.load("m.deciban").predict("tickets.csv")
print([name for name in ("numba", "pandas", "sklearn", "matplotlib") if name in sys.modules])
"""


def python(code, **variables):
    env = os.environ | variables
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_small_job_imports_nothing_heavy(tickets, name):
    job = SMALL_JOB.format(f"{name}()", "team")
    if name == "NaiveBayesRegressor":  # With a text in each of 16 steps, it is no small job.
        job = SMALL_JOB.format(f"{name}(columns=dict(message='ignore'))", "seats")
    assert python(job, DECIBAN_KERNELS="auto") == "[]"


def test_kernels_run_where_no_cache_can_be_written():
    code = """
import numba.core.caching, numpy
numba.core.caching.CacheImpl._locator_classes = []
from deciban.kernels.scores import softmax
print(softmax(numpy.zeros((1, 4))).tolist())
"""
    assert python(code, DECIBAN_KERNELS="compiled") == "[[0.25, 0.25, 0.25, 0.25]]"


def test_an_unknown_setting_is_named(monkeypatch):
    monkeypatch.setenv("DECIBAN_KERNELS", "fast")
    with pytest.raises(DecibanError, match=r"DECIBAN_KERNELS is 'fast'.*'compiled'"):
        use_compiled("codes.recode", 1.0)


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


SOFTMAX = """
import numpy
from deciban.kernels.scores import softmax
print(softmax(numpy.zeros((1, 2))).tolist())
"""


def test_a_damaged_or_full_cache_only_costs_a_compilation(tmp_path):
    def run(first=""):
        found = python(first + SOFTMAX, DECIBAN_KERNELS="compiled", NUMBA_CACHE_DIR=str(tmp_path))
        assert found == "[[0.5, 0.5]]"

    run("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))")
    run()
    damaged = [min(tmp_path.rglob("*.nbi")), max(tmp_path.rglob("*.nbc"))]
    for path in damaged:
        path.write_bytes(b"")
    run()
    assert all(path.stat().st_size for path in damaged)


def test_a_kernel_is_compiled_only_for_a_job_that_repays_it(tmp_path):
    def chosen(*seconds):
        code = "from deciban.kernels.choice import use_compiled as use\n"
        code += f"print([use('codes.recode', each) for each in {seconds}])"
        return python(code, DECIBAN_KERNELS="auto", NUMBA_CACHE_DIR=str(tmp_path))

    assert chosen(0.5) == "[False]"
    assert chosen(1.5) == "[True]"
    assert chosen(0.7, 0.7, 0.7) == "[False, False, True]"
    python(RECODE, DECIBAN_KERNELS="compiled", NUMBA_CACHE_DIR=str(tmp_path))
    assert chosen(0.5) == "[True]"
    assert chosen(0.1) == "[False]"


RECODE = """
import logging, sys, numpy
from deciban.kernels.codes import recoded
logging.basicConfig(stream=sys.stdout, format="%(message)s")
recoded(numpy.ones(2, numpy.int32), numpy.zeros(3, numpy.int32))
"""


def test_compiling_is_announced_once_in_an_install(tmp_path):
    settings = {"DECIBAN_KERNELS": "compiled", "NUMBA_CACHE_DIR": str(tmp_path)}
    [message] = python(RECODE + SOFTMAX, **settings).splitlines()[:-1]
    assert message.startswith("Compiling deciban's kernels")
    assert python(RECODE, **settings) == ""
