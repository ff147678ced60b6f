"""Files saved in every format open and answer as they did when they were written.

formats/N holds small models of generated rows, which between them use every kind, family and
learner, and their answers. formats/record.py writes them.
"""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

from deciban import NaiveBayesRegressor, load
from deciban.authorship import Attributor
from deciban.estimators.learning import counted
from deciban.store.archive import FORMAT
from deciban.tables import Notes

FORMATS = Path(__file__).with_name("formats")
ANSWERS = {
    path.with_name(f"{name}.deciban"): then
    for path in sorted(FORMATS.glob("*/*.json"))
    for name, then in json.loads(path.read_text()).items()
}
LETTERS = runpy.run_path(str(FORMATS / "encoder.py"))["Letters"]

pytestmark = pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")


def saved(attributors):
    paths = [path for path in ANSWERS if path.name.startswith("attributor") == attributors]
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}-{p.stem}")


def probabilities(model, rows):
    amount = isinstance(model, NaiveBayesRegressor)
    return (model.predict_distribution if amount else model.predict_proba)(rows)


def same(found, then):
    return np.allclose(found, then, rtol=1e-9, atol=0)


def test_every_saved_file_has_its_answers():
    assert set(FORMATS.glob("*/*.deciban")) == set(ANSWERS)
    assert {int(path.parent.name) for path in ANSWERS} == set(range(1, FORMAT + 1))


@saved(attributors=False)
def test_a_model_answers_and_learns(path, tmp_path):
    encoder = {"meaning": LETTERS()} if "meaning" in path.name else {}
    model, then = load(path, **encoder), ANSWERS[path]
    rows, labels = then["rows"], then["labels"]
    assert model.predict(rows).tolist() == (
        pytest.approx(then["predictions"]) if "regressor" in path.name else then["predictions"]
    )
    assert same(probabilities(model, rows), then["probabilities"])
    # The recorded answers are those of the same weights on the new counts.
    more = model.model_.counts.plus(counted(model.model_, rows, labels, None, 1, Notes()))
    recounted = model.snapshot()._publish(model.model_.with_counts(more), [])
    assert "updated" not in then or same(probabilities(recounted, rows), then["updated"])

    learned = probabilities(model.partial_fit(rows, labels), rows)
    model.save(tmp_path / "again.deciban")
    model = load(tmp_path / "again.deciban", **encoder)
    assert same(probabilities(model, rows), learned) and not same(learned, then["probabilities"])
    back = probabilities(model.forget(rows, labels), rows)
    if model.model_.weights is None:
        assert same(back, then["probabilities"])
    else:
        left, moved = (np.abs(p - then["probabilities"]).mean() for p in (back, learned))
        # A model of few rows keeps the views that it gained by growing.
        assert left < (0.1 if "few" in path.name else moved)


@saved(attributors=True)
def test_an_attributor_answers(path, tmp_path):
    Attributor.load(path).save(tmp_path / "again.deciban")
    for attributor in map(Attributor.load, [path, tmp_path / "again.deciban"]):
        found = attributor.predict_proba(ANSWERS[path]["rows"])
        assert np.allclose(found, ANSWERS[path]["probabilities"], atol=1e-6)
