"""The models behind the page, and what is measured with them."""

import numpy as np
import pytest

from deciban import NaiveBayes, TunedNaiveBayes
from deciban.serve.label.labels import Snapshot
from deciban.serve.label.pile import Pile
from deciban.serve.label.teacher import Teacher
from deciban.tables import as_source

from ...topics import CLASSES, Bag, rows

pytestmark = pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")


def work(labels, skipped=(), described=()):
    return Snapshot(0, labels, frozenset(skipped), dict.fromkeys(described, ""))


def teaching(columns, estimator):
    return Teacher(Pile(as_source(columns), "team"), estimator)


def test_hard_rows_do_not_drag_the_estimate_down():
    random = np.random.default_rng(0)
    truth = random.integers(2, size=4000)
    x = random.normal(2 * truth - 1.0)
    teacher = teaching({"x": x}, NaiveBayes())
    hard = np.argsort(abs(x))[:600]
    labels = {int(row): str(truth[row]) for row in [*hard, *teacher.pile.shuffled[:400]]}
    found, model = teacher.accuracy(work(labels)), teacher.fit(work(labels))
    right = model.predict({"x": x}) == truth.astype(str)
    assert right[list(labels)].mean() < found.low < right.mean() < found.high
    assert 400 <= found.n_rows < 410 and found.high - found.low < 0.09


def test_a_model_is_never_measured_on_rows_that_it_learned():
    texts = [f"this is row w{i} v{i} u{i}" for i in range(200)]
    labels = dict(enumerate(np.random.default_rng(0).choice(["a", "b"], 200).tolist()))
    teacher = teaching({"text": texts}, NaiveBayes(columns={"text": "text"}))
    assert teacher.fit(work(labels)).score({"text": texts}, list(labels.values())) > 0.95
    assert teacher.accuracy(work(labels)).share < 0.6


def test_the_random_rows_end_at_the_first_that_was_not_seen():
    teacher = teaching({"x": range(50)}, NaiveBayes())
    a, b, c, _, e = teacher.pile.shuffled[:5].tolist()
    so_far = work({a: "p", c: "q", e: "p"}, skipped=[b])
    assert teacher.random_rows(so_far) == [a, c]
    assert teacher.accuracy(so_far) is None


def test_kinds_are_those_of_the_whole_pile_however_few_the_labels():
    made = rows(30)
    columns = {"text": made["text"], "seats": [1, 0, *range(88)]}
    model = teaching(columns, TunedNaiveBayes()).fit(work({0: "login", 1: "money"}))
    assert model.kinds_ == {"text": "text", "seats": "number"}


def test_a_wrong_label_is_suspected_and_no_text_is_encoded_twice():
    made, bag = rows(20), Bag()
    labels = dict(enumerate(made["label"][:45])) | {0: "parcel"}
    with TunedNaiveBayes(meaning=bag).refitting() as estimator:
        teacher = teaching({"text": made["text"]}, estimator)
        for so_far in (work({}, described=CLASSES), work(labels)):
            model = teacher.fit(so_far)
            chosen = teacher.choose(model, teacher.unseen(so_far, 100), 5)
            assert list(teacher.suggest(model, chosen)) == chosen
        assert min(chosen) >= 45
        (row, doubt), *_ = teacher.suspects(so_far, set()).items()
    assert (row, doubt.explanation.label, doubt.explanation.against) == (0, "login", "parcel")
    assert {bag.seen[text] for text in made["text"]} == {1}
