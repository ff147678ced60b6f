"""The server does what its own OpenAPI document says."""

import os
import subprocess
import sys

import pytest

from deciban import NaiveBayesRegressor, NaiveBayesTagger, TunedNaiveBayes
from tests.targets import INPUTS, TRAIN

pytestmark = pytest.mark.engines

# No schema can say that a row was never learned, that rows and labels must be as many, or that a
# class cannot be weighed against itself. All other checks are the default ones.
SETTINGS = """
[[operations]]
include-path-regex = "^/(learn|forget|explain)$"
checks.positive_data_acceptance.expected-statuses = [200, 422]
"""


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (TunedNaiveBayes, TRAIN.cost.gt(TRAIN.cost.median()).map({True: "a+", False: "b (low)"})),
        (NaiveBayesRegressor, TRAIN.cost),
        (NaiveBayesTagger, TRAIN.tags),
    ],
    ids=["classes", "amounts", "tags"],
)
def test_schemathesis_finds_no_fault(start, tmp_path, estimator, y):
    estimator().fit(TRAIN[INPUTS], y).save(path := tmp_path / "m.deciban")
    server = start("serve", path, "--learn", "--new-classes")
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    ran = subprocess.run(
        [*command, "--max-examples", "30", "--seed", "0", "--request-timeout", "120"],
        cwd=tmp_path,
        env=os.environ | {"no_proxy": "*"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert ran.returncode == 0 and "Tested: 8" in ran.stdout, ran.stdout + ran.stderr
    assert "Traceback" not in server.said()
