"""Files saved in every format open and answer as they did when they were written.

formats/N holds small models of generated rows, which between them use every family.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from deciban import load
from deciban.authorship import Attributor
from deciban.store.archive import FORMAT

FOLDERS = [Path(__file__).with_name("formats") / str(n) for n in range(1, FORMAT + 1)]
pytestmark = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def answers(folder, name):
    return json.loads((folder / "answers.json").read_text())[name]


@pytest.mark.parametrize("name", ["textbook", "tuned"])
def test_a_model_answers_and_learns(folder, name):
    model, then = load(folder / f"{name}.deciban"), answers(folder, name)
    rows, labels = then["rows"], then["labels"]
    assert model.predict(rows).tolist() == then["predictions"]
    assert np.allclose(model.predict_proba(rows), then["probabilities"], rtol=1e-9, atol=0)
    model.partial_fit(rows, labels).forget(rows, labels)
    assert np.allclose(model.predict_proba(rows), then["probabilities"], rtol=1e-9, atol=0)


@pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")
def test_an_attributor_answers(folder):
    attributor, then = Attributor.load(folder / "attributor.deciban"), answers(folder, "attributor")
    assert np.allclose(attributor.predict_proba(then["rows"]), then["probabilities"], atol=1e-6)
