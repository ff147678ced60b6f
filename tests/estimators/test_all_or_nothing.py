"""The law that an update is all or nothing: under interrupts, and beside other threads."""

import copy
import pickle
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import deciban
from deciban import (
    DecibanError,
    DecibanWarning,
    NaiveBayes,
    NaiveBayesTagger,
    TunedNaiveBayes,
    load,
)
from deciban.counts import tally

pytestmark = pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")

# Reading the rows is left out, since it is over before the model is looked at.
WATCHED = tuple(
    str(Path(deciban.__file__).parent / package)
    for package in ("counts", "estimators", "kernels", "model", "tuning")
)


def traced(work, on_line):
    def in_frame(frame, event, _):
        if event == "line":
            on_line((frame.f_code, frame.f_lineno))
        return in_frame

    def on_call(frame, *_):
        return in_frame if frame.f_code.co_filename.startswith(WATCHED) else None

    previous = sys.gettrace()
    sys.settrace(on_call)
    try:
        work()
    finally:
        sys.settrace(previous)


def within(package, lines):
    return [line for line in lines if package in (None, Path(line[0].co_filename).parent.name)]


def state(model, rows):
    """All that a user can see of a model."""
    one = model.predict_proba_one({name: cells[-1] for name, cells in rows.items()})
    counts = [found.dump() for found in model.model_.counts.statistics.values()]
    return [
        model.classes_,
        model.class_count_,
        # A pickle numbers the words anew, which orders their sums otherwise.
        model.predict_proba(rows).round(12),
        np.round([*one.values()], 12),
        model.notes_,
        counts,
    ]


def assert_survives_interrupts(model, change, rows, package=None):
    """Interrupt the change at each of its lines in turn. Any damage stays, and shows at the end."""
    old, lines = model.snapshot(), {}
    before, expected = copy.deepcopy(state(model, rows)), pickle.loads(pickle.dumps(model))
    traced(lambda: change(expected), lines.setdefault)
    after, outcomes = state(expected, rows), set()
    for line in within(package, lines):

        def interrupt(reached, line=line):
            if reached == line:
                raise KeyboardInterrupt

        try:
            traced(lambda: change(model), interrupt)
        except KeyboardInterrupt:
            outcomes.add(model.model_ is old.model_)
        if model.model_ is old.model_:
            assert model.notes_ is old.notes_
        else:
            np.testing.assert_equal(state(model, rows), after)
            model._publish(old.model_, old.notes_)
    assert True in outcomes and len(lines) > 100
    np.testing.assert_equal(state(model, rows), before)
    np.testing.assert_equal(state(change(model), rows), after)


def texts(first, n, label="ab"):
    """Rows with a word that they share, and words and a level of their own."""
    numbers = range(first, first + n)
    return {
        "t": [f"{label[i % len(label)]} w{i} v{i} common" for i in numbers],
        "c": [f"level {i // 4}" for i in numbers],
        "x": [float(i % 7 + i % 2) for i in numbers],
        "label": [label[i % len(label)] for i in numbers],
    }


def joined(first, second):
    return {name: first[name] + second[name] for name in first}


KINDS = {"t": "text", "c": "category", "x": "number"}


@pytest.fixture
def as_if_large(monkeypatch):
    """Small tables keep their changes apart, as only large ones otherwise do."""
    monkeypatch.setattr(tally, "_CHEAP_TO_COPY", 0)


def test_every_family_survives_interrupts(family_case):
    rows, more = family_case.rows(12), family_case.rows(1, seed=1) | {"label": ["new"]}
    model = NaiveBayes(columns=family_case.columns).fit(rows, "label")

    # Families differ only in their counts. The next test interrupts every other line too.
    assert_survives_interrupts(model, lambda m: m.partial_fit(more), rows, "counts")
    assert_survives_interrupts(model, lambda m: m.forget(more), rows, "counts")


def test_a_large_tuned_model_survives_interrupts(as_if_large):
    rows, more = texts(0, 200), texts(200, 2)
    model = TunedNaiveBayes(columns=KINDS, pairs=0).fit(rows, "label")
    for change in (TunedNaiveBayes.partial_fit, TunedNaiveBayes.forget):
        assert_survives_interrupts(model, lambda m, f=change: f(m, more), texts(190, 12), None)


@pytest.mark.parametrize("method", ["fit", "partial_fit", "forget"])
def test_a_warning_that_is_raised_changes_nothing(classifier_class, method):
    model = classifier_class(columns=KINDS).fit(texts(0, 60), "label")
    before, rows = model.model_, texts(0, 6) | {"label": [None, *"babab"]}
    with warnings.catch_warnings(action="error"), pytest.raises(DecibanWarning, match="Skipped 1"):
        getattr(model, method)(rows, "label")
    assert model.model_ is before


READERS = {
    "predict": lambda model, rows: model.predict(rows),
    "predict_proba": lambda model, rows: model.predict_proba(rows),
    "predict_log_proba": lambda model, rows: model.predict_log_proba(rows),
    "predict_joint_log_proba": lambda model, rows: model.predict_joint_log_proba(rows),
    "predict_proba_one": lambda model, rows: model.predict_proba_one({"t": "a", "c": "", "x": 1}),
    "decide": lambda model, rows: model.decide(rows, 0.6),
    "score": lambda model, rows: model.score(rows),
    "sample": lambda model, rows: model.sample(5, random_state=0),
    "explain": lambda model, rows: str(model.explain({"t": "a w1", "c": "", "x": 1})),
    "explain_rows": lambda model, rows: model.explain_rows(rows).to_pydict(),
    "to_sql": lambda model, rows: model.to_sql("rows", "duckdb"),
    "evaluate": lambda model, rows: deciban.evaluate(model, rows, "label").log_loss,
}


@pytest.mark.parametrize("reader", READERS)
def test_a_reader_sees_one_model_whenever_the_next_is_published(reader):
    rows, read = texts(0, 8), READERS[reader]
    old = NaiveBayes(columns=KINDS, costs={("a", "b"): 2}).fit(rows, "label")
    new = old.snapshot().partial_fit(texts(8, 30, label="0b"))
    answers, lines = [repr(read(model, rows)) for model in (old, new)], {}
    traced(lambda: read(old, rows), lines.setdefault)
    for line in within("estimators", lines):
        model, found = old.snapshot(), []

        def update(reached, line=line, model=model):
            if reached == line:
                model._publish(new.model_, new.notes_)

        traced(lambda: found.append(repr(read(model, rows))), update)  # noqa: B023
        assert found[0] in answers


@pytest.fixture
def quick_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def beside(readers, work):
    """Do some work while other threads call each reader again and again. Gives what they read."""
    done = threading.Event()

    def repeat(read):
        found = [read()]
        while not done.is_set():
            found.append(read())
        return found

    with ThreadPoolExecutor(len(readers)) as pool:
        futures = [pool.submit(repeat, read) for read in readers]
        try:
            work()
        finally:
            done.set()
    return [future.result() for future in futures]


def assert_readers_see_whole_models(model, updates, rows, folder):
    row = {name: cells[-1] for name, cells in rows.items()}
    readers = [lambda m: m.predict_proba(rows).tobytes(), lambda m: repr(m.predict_proba_one(row))]
    twin = copy.deepcopy(model)
    versions = [twin.snapshot(), *(twin.partial_fit(more).snapshot() for more in updates)]
    seen = beside(
        [lambda read=read: read(model) for read in readers],
        lambda: [model.partial_fit(more) for more in updates],
    )
    for read, found in zip(readers, seen, strict=True):
        assert set(found) <= set(map(read, versions))
        assert read(model) == read(twin)
    model.save(folder / "model")
    np.testing.assert_allclose(
        load(folder / "model").predict_proba(rows), model.predict_proba(rows)
    )


def test_every_family_is_whole_beside_reading_threads(family_case, quick_switches, tmp_path):
    model = NaiveBayes(columns=family_case.columns).fit(family_case.rows(20), "label")
    updates = [family_case.rows(4, seed) for seed in range(1, 5)]
    updates[2]["label"][0] = "0 new"
    assert_readers_see_whole_models(model, updates, family_case.rows(9, missing=0), tmp_path)


@pytest.mark.parametrize("estimator_class", [NaiveBayes, TunedNaiveBayes, NaiveBayesTagger])
def test_a_large_model_is_whole_beside_reading_threads(
    estimator_class, as_if_large, quick_switches, tmp_path
):
    model = estimator_class(columns=KINDS, ngrams=2).fit(texts(0, 200), "label")
    updates = [texts(first, 1) for first in range(200, 220)]
    assert_readers_see_whole_models(model, updates, texts(190, 30), tmp_path)


def test_threads_that_update_lose_nothing(quick_switches):
    model, parts = NaiveBayes(columns=KINDS), [texts(first, 4) for first in range(0, 160, 4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda rows: model.partial_fit(rows, "label"), parts))
        list(pool.map(model.forget, parts[20:]))
    rows, expected = texts(0, 160), NaiveBayes(columns=KINDS).fit(texts(0, 80), "label")
    assert model.class_count_.tolist() == [40, 40]
    np.testing.assert_allclose(model.predict_proba(rows), expected.predict_proba(rows))


def test_copies_of_a_model_go_their_own_ways(as_if_large):
    first = NaiveBayes(columns=KINDS, ngrams=2).fit(texts(0, 200), "label")
    second, rows = copy.copy(first), texts(198, 6)
    first.partial_fit(texts(200, 2))
    second.partial_fit(texts(202, 2))
    with pytest.raises(DecibanError, match="below zero"):
        second.forget(texts(200, 2))
    for model, more in [(first, texts(200, 2)), (second, texts(202, 2))]:
        expected = NaiveBayes(columns=KINDS, ngrams=2).fit(joined(texts(0, 200), more), "label")
        np.testing.assert_allclose(model.predict_proba(rows), expected.predict_proba(rows))
