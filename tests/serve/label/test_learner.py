"""The models behind the page, and what is measured with them."""

import numpy as np
import pytest

from deciban import NaiveBayes, TunedNaiveBayes
from deciban.serve.label.labels import Dataset, Work
from deciban.serve.label.learner import ActiveLearner
from deciban.tables import as_source

from ...topics import CLASSES, Bag, rows

pytestmark = pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")


def work(labels, skipped=(), described=()):
    return Work(labels, dict.fromkeys(skipped), dict.fromkeys(described, ""))


def learning(columns, estimator):
    return ActiveLearner(Dataset(as_source(columns), "team"), estimator)


def test_hard_rows_do_not_drag_the_estimate_down():
    random = np.random.default_rng(0)
    truth = random.integers(2, size=4000)
    x = random.normal(2 * truth - 1.0)
    learner = learning({"x": x}, NaiveBayes())
    hard = np.argsort(abs(x))[:600]
    labels = {int(row): str(truth[row]) for row in [*hard, *learner.dataset.shuffled[:400]]}
    found, model = learner.accuracy(work(labels)), learner.fit(work(labels))
    right = model.predict({"x": x}) == truth.astype(str)
    left = np.delete(right, list(labels))
    assert right[list(labels)].mean() < found.low < left.mean() < found.high
    assert 400 <= found.n_rows < 410 and found.high - found.low < 0.09


def test_a_model_is_never_measured_on_rows_that_it_learned():
    texts = [f"this is row w{i} v{i} u{i}" for i in range(200)]
    labels = dict(enumerate(np.random.default_rng(0).choice(["a", "b"], 200).tolist()))
    learner = learning({"text": texts}, NaiveBayes(columns={"text": "text"}))
    assert learner.fit(work(labels)).score({"text": texts}, list(labels.values())) > 0.95
    assert learner.accuracy(work(labels)).share < 0.6


def test_the_random_rows_end_at_the_first_that_was_not_seen():
    learner = learning({"x": range(50)}, NaiveBayes())
    a, b, c, _, e = learner.dataset.shuffled[:5].tolist()
    so_far = work({a: "p", c: "q", e: "p"}, skipped=[b])
    assert learner.random_rows(so_far) == [a, c]
    assert learner.accuracy(so_far) is None


def test_kinds_are_those_of_the_whole_dataset_however_few_the_labels():
    made = rows(30)
    columns = {"text": made["text"], "seats": [1, 0, *range(88)]}
    model = learning(columns, TunedNaiveBayes()).fit(work({0: "login", 1: "money"}))
    assert model.kinds_ == {"text": "text", "seats": "number"}


def test_a_wrong_label_is_suspected_and_no_text_is_encoded_twice():
    made, bag = rows(20), Bag()
    labels = dict(enumerate(made["label"][:45])) | {0: "parcel"}
    with TunedNaiveBayes(meaning=bag)._refitting() as estimator:
        learner = learning({"text": made["text"]}, estimator)
        for so_far in (work({}, described=CLASSES), work(labels)):
            model = learner.fit(so_far)
            chosen = learner.choose(model, learner.unseen(so_far, 100), 5)
            assert list(learner.suggest(model, chosen)) == chosen
        assert min(chosen) >= 45
        (row, doubt), *_ = learner.suspects(so_far).items()
    assert (row, doubt.explanation.label, doubt.explanation.against) == (0, "login", "parcel")
    assert {bag.seen[text] for text in made["text"]} == {1}
