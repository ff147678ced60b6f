import datetime as dt
import enum
import io
import pickle
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
import pytest
from scipy import sparse

import deciban
from deciban import DecibanError, DecibanWarning, NaiveBayes, load, read
from deciban.families import Categorical, Complement, Histogram, Multinomial
from deciban.tables import as_source

X = {"x": [0.0, 2.0, 4.0, 6.0]}


class Colour(enum.Enum):
    RED = "r"
    BLUE = "b"


@pytest.mark.parametrize(
    "pair",
    [
        (2, 10),
        ("10", "2"),
        (False, True),
        (0.5, 1.5),
        (-(2**70), 2**70),
        (("a", 1), ("b", 2)),
        (dt.date(2024, 1, 1), dt.date(2024, 1, 2)),
        (dt.datetime(2024, 1, 1, 5, tzinfo=dt.UTC), dt.datetime(2024, 1, 2, 6, tzinfo=dt.UTC)),
        (Decimal("1.5"), Decimal("2.5")),
        (b"a", b"\xff"),
        (1, "a"),
    ],
    ids=repr,
)
def test_labels_come_back_as_they_went_in(pair, tmp_path):
    labels = [pair[1], pair[1], pair[0], pair[0]]
    model = NaiveBayes().fit(X, labels)
    model.save(tmp_path / "m")
    for opened in (model, load(tmp_path / "m")):
        assert opened.classes_.tolist() == list(pair)
        assert list(map(repr, opened.predict(X).tolist())) == list(map(repr, labels))
        assert list(opened.predict_proba_one({"x": 1})) == list(pair)


def test_a_label_that_only_python_knows_works_but_is_not_saved(tmp_path):
    model = NaiveBayes().fit(X, [Colour.RED] * 2 + [Colour.BLUE] * 2)
    assert model.predict(X)[0] is Colour.RED
    with pytest.raises(DecibanError, match="of type Colour, which a model file cannot hold"):
        model.save(tmp_path / "m")
    assert not list(tmp_path.iterdir())


INPUTS = {
    "read": read,
    "pandas": pd.read_csv,
    "polars": lambda path: pl.read_csv(path, try_parse_dates=True),
    "arrow": pyarrow.csv.read_csv,
    "duckdb": lambda path: duckdb.connect().read_csv(str(path)),
    "columns": lambda path: pyarrow.csv.read_csv(path).to_pydict(),
    "rows": lambda path: pyarrow.csv.read_csv(path).to_pylist(),
}


@pytest.mark.parametrize("opened", INPUTS.values(), ids=INPUTS)
def test_every_input_gives_the_same_model(opened, estimator_class, target, chances, tickets):
    model = estimator_class().fit(tickets, target)
    expected = chances(model, tickets)
    assert np.abs(chances(model, opened(tickets)) - expected).max() < 1e-12
    other = estimator_class().fit(opened(tickets), target)
    assert np.abs(chances(other, tickets) - expected).max() < 1e-9


def test_one_row_equals_a_batch_and_a_pickle_equals_its_model(
    estimator_class, target, chances, tickets
):
    model = estimator_class().fit(tickets, target)
    expected, rows = chances(model, tickets), INPUTS["rows"](tickets)
    assert (chances(pickle.loads(pickle.dumps(model)), tickets) == expected).all()
    if target == "team":
        singly = [list(model.predict_proba_one(row).values()) for row in rows]
        assert np.abs(singly - expected).max() < 1e-12


def test_threads_change_nothing():
    rng = np.random.default_rng(0)
    y = np.sort(rng.integers(0, 3, 80_000))
    rows = {"x": rng.normal(y), "c": rng.poisson(y + 1), "t": np.array(["a b", "b c", "d"])[y]}
    declared = {"c": "category", "t": "text"}
    one, three = (NaiveBayes(columns=declared, ngrams=2, n_jobs=n).fit(rows, y) for n in (1, 3))
    assert np.abs(one.predict_log_proba(rows) - three.predict_log_proba(rows)).max() < 1e-9


def test_unlabelled_rows_are_counted_in_one_warning():
    with pytest.warns(DecibanWarning, match="Skipped 2 rows without a label") as caught:
        model = NaiveBayes().fit(X, ["a", None, float("nan"), "b"])
    assert [warning.filename for warning in caught] == [__file__]
    assert model.class_count_.tolist() == [1, 1]
    assert "Skipped 2 rows" in model.notes_[0]


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_infinity_in_a_large_matrix_is_missing_and_noted(container):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 300_000)
    clean = rng.normal(size=(len(y), 4)) + y[:, None]
    wild = clean.copy()
    wild[-1, 2], clean[-1, 2] = np.inf, np.nan
    wild, clean = container(wild), container(clean)
    with pytest.warns(DecibanWarning, match="1 infinite value"):
        model = NaiveBayes(n_jobs=1).fit(wild, y)
    with pytest.warns(DecibanWarning, match="1 infinite value"):
        assert (model.predict_proba(wild) == model.predict_proba(clean)).all()
    assert model.parameters_ == NaiveBayes(n_jobs=1).fit(clean, y).parameters_


def test_no_rows_give_no_answers():
    model = NaiveBayes().fit(X, list("AABB"))
    assert model.predict_proba({"x": []}).shape == (0, 2)
    assert model.predict({"x": []}).shape == model.decide({"x": []}).shape == (0,)


def test_a_failed_fit_keeps_the_old_model():
    model = NaiveBayes().fit(X, list("AABB"))
    with pytest.raises(DecibanError, match="negative"):
        model.fit(X, list("CCDD"), [1, 1, -1, 1])
    assert model.classes_.tolist() == ["A", "B"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: NaiveBayes(columns={"x": "gaussian"}), "'x' is declared as 'gaussian'.*'normal'"),
        (lambda: NaiveBayes(columns={"z": "normal"}), "no column 'z'"),
        (lambda: NaiveBayes(columns=["x"]), "declared as"),
        (lambda: NaiveBayes(alpha=-1), "alpha is -1"),
        (lambda: NaiveBayes(alpha={"z": 1}), "alpha names 'z'"),
        (lambda: NaiveBayes(ngrams=0), "ngrams is 0"),
        (lambda: NaiveBayes(columns={"x": Complement(alpha=0)}), "alpha above 0"),
        (lambda: NaiveBayes(columns={"x": Categorical(alpha=[1, 2])}), "2 alphas for 0"),
        (lambda: Multinomial(pattern="("), "not a regular expression"),
        (lambda: Multinomial(stop_words="english"), "Give a list of words"),
        (lambda: Histogram(bins=1), "bins is 1"),
        (lambda: NaiveBayes().set_params(alfa=1), "Did you mean 'alpha'"),
        (lambda: NaiveBayes().predict(X), "not fitted"),
    ],
)
def test_mistakes_name_their_cause(make, message):
    with pytest.raises(DecibanError, match=message):
        make().fit(X, list("AABB"))


def test_numbered_columns_match_by_number_in_any_order():
    frame = pd.DataFrame({0: X["x"], 1: [-1e6, 1e6, -1e6, 1e6]})
    model = NaiveBayes().fit(frame, list("AABB"))
    assert model.predict_proba(frame[[1, 0]])[1, 0] == pytest.approx(0.982014, abs=1e-6)


def test_durations_are_numbers_even_of_zero_and_one_seconds():
    waits = pd.DataFrame({"wait": pd.to_timedelta([0, 0, 1, 1], "s")})
    assert NaiveBayes().fit(waits, list("AABB")).kinds_ == {"wait": "number"}


def test_huge_integer_labels_are_not_rounded():
    labels = [1, 1, 2**63 + 1, 2**63 + 1]
    assert NaiveBayes().fit(X, labels).predict(X).tolist() == labels


def test_score_warns_of_labels_that_are_no_class():
    model = NaiveBayes().fit(X, list("AABB"))
    with pytest.warns(DecibanWarning, match="Counted 2 rows as wrong, for a label such as 'b'"):
        assert model.score(X, list("AAbb")) == 0.5


@pytest.mark.filterwarnings("error")
def test_codes_that_lost_their_zeros_give_a_warning(tmp_path):
    NaiveBayes().fit({"zip": ["01", "01", "02", "02"]}, list("AABB")).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert model.predict_proba({"zip": ["01", None]})[:, 0] == pytest.approx([0.75, 0.5])
    assert model.predict_proba_one({"zip": np.nan})["A"] == 0.5
    with pytest.warns(DecibanWarning, match="leading zeros"):
        model.predict({"zip": [1, 2]})
    with pytest.warns(DecibanWarning, match="leading zeros"):
        model.predict_proba_one({"zip": 1})


def test_labels_left_among_the_columns_are_warned_of():
    frame = pd.DataFrame(X | {"label": list("AABB")})
    with pytest.warns(DecibanWarning, match="pass y='label'"):
        NaiveBayes().fit(frame, frame["label"])
    assert NaiveBayes(columns={"label": "ignore"}).fit(frame, frame["label"]).notes_ == []
    assert NaiveBayes().fit(frame[["x"]], frame["label"]).notes_ == []


@pytest.mark.parametrize("path", [None, 3, io.BytesIO()])
def test_what_is_no_path_is_refused(path):
    for call in (NaiveBayes().fit(X, list("AABB")).save, load, read):
        with pytest.raises(DecibanError, match="A path cannot be of type"):
            call(path)


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_a_seed_may_be_drawn_from_a_generator(generator, tickets):
    models = [deciban.TunedNaiveBayes(random_state=generator(0)) for _ in range(2)]
    assert (
        models[0].fit(tickets, "team").model_.recipe == models[1].fit(tickets, "team").model_.recipe
    )
    models[0].save("model")
    assert deciban.load("model").model_.recipe == models[0].model_.recipe


def test_one_row_of_a_file_is_explained(tickets):
    model, rows = NaiveBayes().fit(tickets, "team"), deciban.read(tickets)
    assert model.explain(rows.take([3])).label == model.predict(rows)[3]


def test_long_texts_that_lie_together_are_shared_among_threads():
    texts = ["word " * 400] * 1000 + ["word"] * 9000
    first, second = as_source(texts).chunks(2)
    assert 450 < first.n_rows < 600
    assert first.data["text"].to_pylist() + second.data["text"].to_pylist() == texts


def test_rows_of_a_sparse_matrix_are_not_copied():
    matrix = sparse.random_array((50, 7), density=0.4, format="csr", rng=0)
    parts = [chunk.data for chunk in as_source(matrix).chunks(3)]
    assert (sparse.vstack(parts).toarray() == matrix.toarray()).all()
    assert all(np.shares_memory(part.data, matrix.data) for part in parts)
