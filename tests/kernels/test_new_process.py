"""What a process pays, and survives, on its first call."""

import os
import subprocess
import sys

import pytest

from deciban.estimators.loading import ESTIMATORS

SMALL_JOB = """
import sys, deciban
deciban.{}.fit("tickets.csv", "{}").save("m.deciban")
deciban.load("m.deciban").predict("tickets.csv")
print([name for name in ("pandas", "sklearn", "matplotlib") if name in sys.modules])
"""


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_small_job_imports_nothing_heavy(tickets, name):
    job = SMALL_JOB.format(f"{name}()", "team")
    if name == "NaiveBayesRegressor":  # With a text in each of 16 steps, it is no small job.
        job = SMALL_JOB.format(f"{name}(columns=dict(message='ignore'))", "seats")
    assert python(job) == "[]"


# A fit that is interrupted in a child of a process which has imported deciban and no more.
INTERRUPTED = """
import os, signal, time, deciban

def fitted():
    model = deciban.TunedNaiveBayes().fit("tickets.csv", "team")
    return model.predict_proba("tickets.csv").tobytes()

def in_child(delay):
    reader, writer = os.pipe()
    if not os.fork():
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, delay)
            fitted()
            signal.setitimer(signal.ITIMER_REAL, 0)
        except BaseException:
            os.write(writer, b"interrupted ")
        os.write(writer, str(hash(fitted())).encode())
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as answer:
        return answer.read()

deciban.TunedNaiveBayes
start = time.perf_counter()
print(in_child(0))
seconds = (time.perf_counter() - start) / 2
for share in {}:
    print(in_child(share * seconds))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_the_fit_after_an_interrupted_first_one_is_right(tickets):
    expected, *found = python(INTERRUPTED.format([0.01, 0.05, 0.15, 0.4])).split("\n")
    assert [line.removeprefix("interrupted ") for line in found] == [expected] * 4
    assert found[0].startswith("interrupted")
