"""What a process pays, and survives, on its first call."""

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
