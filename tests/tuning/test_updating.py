"""A tuned model stays about as good as a fresh one, and keeps no trace of what it forgets."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from deciban import (
    DecibanError,
    NaiveBayes,
    NaiveBayesRegressor,
    NaiveBayesTagger,
    TunedNaiveBayes,
    load,
)
from deciban.counts import ledger
from deciban.store.archive import read_archive

pytestmark = pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")

TUNED = [TunedNaiveBayes, NaiveBayesTagger, NaiveBayesRegressor]


def texts(n, seed=0, n_classes=4):
    """Each class leans to its own words, among many rare ones that a model can only memorise."""
    random = np.random.default_rng(seed)
    labels = random.integers(n_classes, size=n)
    leaning = np.where(
        random.random((n, 3)) < 0.55, labels[:, None], random.integers(n_classes, size=(n, 3))
    )
    telling = 40 * leaning + random.integers(40, size=(n, 3))
    words = np.hstack([telling, 1000 + random.zipf(1.15, (n, 6)) % 20_000])
    return np.array([" ".join(f"w{word}x" for word in row) for row in words], object), labels


def table(n, seed=0, sort=TunedNaiveBayes):
    random = np.random.default_rng(seed)
    x, z, level = random.normal(size=n), random.normal(size=n), random.choice(list("pqrs"), n)
    score = 2 * x - z + 1.5 * (level == "p") + random.logistic(size=n)
    rows = [
        {"x": a, "z": b, "level": c}
        for a, b, c in zip(x.tolist(), z.tolist(), level.tolist(), strict=True)
    ]
    if sort is NaiveBayesTagger:
        return rows, [
            ["high"] * (s > 1) + ["z"] * (b > 0)
            for s, b in zip(score.tolist(), z.tolist(), strict=True)
        ]
    return rows, score.tolist() if sort is NaiveBayesRegressor else np.where(
        score > 0, "yes", "no"
    ).tolist()


def own(model, rows, labels):
    return (model.predict_proba(rows) * (model.classes_ == np.asarray(labels)[:, None])).sum(axis=1)


def log_loss(model, rows, labels):
    return -np.log(own(model, rows, labels)).mean()


def answers(model, rows):
    return (
        model.predict(rows) if isinstance(model, NaiveBayesRegressor) else model.predict_proba(rows)
    )


def grown(model, rows, labels, first, size):
    model.fit(rows[:first], labels[:first])
    for at in range(first, len(rows), size):
        model.partial_fit(rows[at : at + size], labels[at : at + size])
    return model


def everything_in(model, folder):
    """The file, unpacked, the pickle and the SQL, as bytes."""
    model.save(path := folder / "model")
    with read_archive(path, "model") as (manifest, saved):
        arrays = [
            a if isinstance(a, list) else (1.0 * a).tolist() for a in saved.as_dict().values()
        ]
    found = [repr((manifest, arrays)).encode(), pickle.dumps(model)]
    return b" ".join(
        [*found, model.to_sql("t", "duckdb").encode() if model.class_count_.any() else b""]
    )


@pytest.mark.parametrize("make", [table, texts])
def test_updates_come_close_to_a_fresh_fit(make):
    rows, new = make(2400), make(3000, 1)
    updated, fresh = grown(TunedNaiveBayes(), *rows, 80, 232), TunedNaiveBayes().fit(*rows)
    assert log_loss(updated, *new) < log_loss(fresh, *new) + 0.03
    assert updated.predict_proba(new[0]).max(axis=1).mean() == pytest.approx(
        updated.score(*new), abs=0.03
    )


def test_single_rows_teach_the_weights():
    rows, new = table(400), table(2000, 1)
    first = TunedNaiveBayes().fit(rows[0][:60], rows[1][:60])
    updated = grown(TunedNaiveBayes(), *rows, 60, 1)
    recounted = first._publish(replace(updated.model_, weights=first.model_.weights), [])
    assert log_loss(updated, *new) < log_loss(recounted, *new)


def test_a_mistyped_label_changes_nothing_that_matters():
    rows, new = texts(1500), texts(2000, 1)
    model = TunedNaiveBayes().fit(rows[0], rows[1].astype(str))
    before = model.predict(new[0])
    assert (model.partial_fit(texts(1, 2)[0], ["O"]).predict(new[0]) != before).mean() < 0.01


def test_a_new_range_of_a_number_is_learned():
    random = np.random.default_rng(0)
    low, high = random.uniform(0, 10, 400), random.uniform(10, 20, 400)
    model = TunedNaiveBayes().fit({"dose": low}, low > 5).partial_fit({"dose": high}, high < 12)
    doses = np.arange(0.25, 20, 0.5)
    assert model.score({"dose": doses}, (doses > 5) & (doses < 12)) >= 0.97
    assert (
        model.forget({"dose": high}, high < 12).forget({"dose": low}, low > 5).class_count_.sum()
        == 0
    )


@pytest.mark.parametrize(("first", "later"), [("a", ("a", "b")), (0, (0, 7)), (None, ("a", "b"))])
def test_a_column_that_begins_to_vary_is_learned(first, later):
    random = np.random.default_rng(0)

    def rows(cells):
        labels = random.integers(2, size=300)
        return {"noise": random.normal(size=300), "c": [cells[at] for at in labels]}, labels

    old = rows((first, first))
    model = TunedNaiveBayes().fit(*old).partial_fit(*rows(later))
    assert model.score(*rows(later)) > 0.97
    assert model.forget(*old).class_count_.sum() == 300


def test_a_class_that_arrives_late_is_learned():
    random = np.random.default_rng(0)

    def birds(kinds):
        kinds = np.array(kinds)
        return random.normal(size=(len(kinds), 3)) + np.array([[0, 0, 0], [4, 4, 0], [4, 0, 3]])[
            kinds
        ], kinds

    model = TunedNaiveBayes().fit(*birds([0, 1] * 80)).partial_fit(*birds([2] * 50))
    assert model.score(*birds([0, 1, 2] * 200)) > 0.97


def test_a_class_of_texts_that_arrives_alone_claims_no_others():
    (rows, labels), new = texts(1600), texts(2000, 1)
    late = labels == 3
    model = TunedNaiveBayes().fit(rows[~late], labels[~late]).partial_fit(rows[late], labels[late])
    assert model.score(*new) > TunedNaiveBayes().fit(rows, labels).score(*new) - 0.03


@pytest.mark.parametrize("size", [1, 1000])
def test_rows_of_one_class_do_not_teach_that_all_are(size):
    (rows, labels), new = texts(1600), texts(2000, 1)
    model, own = TunedNaiveBayes().fit(rows[:1000], labels[:1000]), rows[1000:][labels[1000:] == 3]
    before = log_loss(model, *new)
    for at in range(0, len(own), size):
        model.partial_fit(own[at : at + size], [3] * len(own[at : at + size]))
    assert log_loss(model, *new) < before + 0.08


def test_gaps_become_usual_as_small_updates_bring_them():
    random = np.random.default_rng(0)
    labels = random.random(660) < 0.4
    income = np.where(labels & (np.arange(660) >= 60), np.nan, random.normal(-2.0 * labels))
    rows = [{"income": x, "age": random.normal()} for x in income.tolist()]
    model = grown(TunedNaiveBayes(), rows, labels, 60, 30)
    assert model.predict_proba_one({"income": None, "age": 0.0})[True] > 0.9


def test_an_update_is_judged_by_the_rows_before_it():
    """Each run of rows shares a level and, by chance, a label. That tells nothing of the next."""
    random, runs = np.random.default_rng(0), np.arange(3000) // 50
    labels = (random.random(60) < 0.5)[runs]
    labels[:1000] = random.random(1000) < 0.5
    rows = [{"day": f"d{run}", "x": random.normal()} for run in runs]
    model = grown(TunedNaiveBayes(columns={"day": "category"}), rows, labels, 1000, 100)
    assert model.predict_proba([{"day": "d59", "x": 0.0}]).max() < 0.8


def test_sets_do_not_follow_priors():
    rows, labels = table(400)
    model = TunedNaiveBayes().fit(rows, labels)
    expected = model.predict_set(rows)
    assert model.set_params(priors={"yes": 0.01, "no": 0.99}).predict_set(rows) == expected
    assert model.set_params(priors={"yes": 0, "no": 1}).predict_set(rows) == [["no"]] * 400


@pytest.mark.parametrize("parts", [1, 30])
def test_forgotten_rows_cannot_be_told_from_new_ones(parts):
    (rows, labels), new = texts(1600), texts(2000, 1)
    model = TunedNaiveBayes().fit(rows, labels)

    def auc():
        found = np.append(own(model, rows[:400], labels[:400]), own(model, *new))
        return roc_auc_score(np.arange(len(found)) < 400, found)

    assert auc() > 0.65
    for part in np.array_split(np.arange(400), parts):
        model.forget(rows[part], labels[part])
    assert auc() == pytest.approx(0.5, abs=0.05)
    assert model.score(*new) > TunedNaiveBayes().fit(rows[400:], labels[400:]).score(*new) - 0.02


@pytest.mark.parametrize(
    "model", [NaiveBayes(), TunedNaiveBayes(), TunedNaiveBayes(keep_rows=True)], ids=repr
)
def test_nothing_of_forgotten_rows_is_stored(model, tmp_path):
    random, n = np.random.default_rng(0), 600
    team, shift = (
        random.choice(["ops", "dev", "zorro"], n, p=[0.45, 0.45, 0.1]),
        random.choice(["am", "pm"], n),
    )
    is_gone = team == "zorro"
    rows = {
        "team": team,
        "shift": shift,
        "salary": np.where(is_gone, 987_654.0, random.integers(30_000, 60_000, n)),
        "code": np.where(is_gone, "0.770", random.choice(["x", "y"], n)),
        "note": np.where(
            is_gone, "ask for quillfeather today", random.choice(["all is well", "is it well"], n)
        ),
    }
    labels = np.where(
        is_gone & (shift == "am"),
        "fired",
        np.where((team == "ops") == (shift == "am"), "stay", "go"),
    )
    model = model.set_params(
        columns={"note": "text", "code": "category"}, costs={("fired", "go"): 3}
    ).fit(rows, labels)
    secrets = [b"zorro", b"0.770", b"quillfeather", b"fired"]
    assert all(secret in everything_in(model, tmp_path) for secret in secrets)
    model.forget({name: cells[is_gone] for name, cells in rows.items()}, labels[is_gone])
    stored = everything_in(model, tmp_path)
    assert [secret for secret in [*secrets, b"987654", b"990000"] if secret in stored] == []


def test_a_blank_holds_no_word_and_merges_back(tmp_path):
    (rows, labels), new = texts(1200), texts(2000, 1)
    rows[0] += " quillfeather"
    first = TunedNaiveBayes().fit(rows[:400], labels[:400])
    assert b"quill" not in everything_in(first.blank(), tmp_path) and b"w1x" not in everything_in(
        first.blank(), tmp_path
    )
    merged = first.merge(first.blank().partial_fit(rows[400:], labels[400:]))
    assert log_loss(merged, *new) < log_loss(TunedNaiveBayes().fit(rows, labels), *new) + 0.03


@pytest.mark.parametrize("sort", TUNED)
def test_a_model_knows_its_rows(sort, tmp_path):
    (rows, labels), (others, theirs) = table(200, sort=sort), table(50, 1, sort)
    sort().fit(rows, labels).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.has_learned(rows + others).tolist() == [True] * 200 + [False] * 50
    assert model.has_learned(rows, labels).all()
    with pytest.raises(DecibanError, match="never learned"):
        model.forget(others[:1], theirs[:1])
    with pytest.raises(DecibanError, match=r"learned (79|80)% of these 250 rows.*again=True"):
        model.partial_fit(rows + others, labels + theirs)
    model.forget(rows[:1], labels[:1])
    with pytest.raises(DecibanError, match="forgotten already"):
        model.forget(rows[:1], labels[:1])
    model.partial_fit(rows[1:2], labels[1:2]).partial_fit(rows, labels, again=True)
    assert model.model_.n_rows == 400


def test_a_row_is_known_under_its_own_label():
    rows, labels = table(100)
    flipped = [{"yes": "no", "no": "yes"}[label] for label in labels[:2]]
    found = (
        TunedNaiveBayes().fit(rows, labels).has_learned(rows[:4], [flipped[0], None, *labels[2:4]])
    )
    assert found.tolist() == [False, False, True, True]


def test_coarse_rows_repeat_honestly_but_a_file_does_not():
    random = np.random.default_rng(0)
    first, second = (
        {"a": random.choice(list("xy"), 200), "y": random.choice(list("pq"), 200)} for _ in range(2)
    )
    model = TunedNaiveBayes().fit(first, "y").partial_fit(second)
    for rows in (first, second):
        with pytest.raises(DecibanError, match="already"):
            model.partial_fit(rows)


def test_a_full_ledger_still_knows_a_file_and_forgets_any_row(monkeypatch):
    monkeypatch.setattr(ledger, "MOST_ENTRIES", 100)
    rows, labels = table(500)
    model = TunedNaiveBayes().fit(rows, labels)
    assert model.has_learned(rows).sum() == 100
    with pytest.raises(DecibanError, match="already"):
        model.partial_fit(rows[:300], labels[:300])
    with pytest.raises(DecibanError, match="never learned"):
        model.forget(*table(60, 1))
    assert model.forget(rows[:300], labels[:300]).class_count_.sum() == 200


@pytest.mark.parametrize("sort", TUNED)
def test_with_its_rows_a_model_equals_a_fresh_fit(sort, tmp_path):
    (rows, labels), (new, _) = table(300, sort=sort), table(50, 1)
    grown(sort(keep_rows=True), rows, labels, 60, 120).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert answers(model, new) == pytest.approx(answers(sort().fit(rows, labels), new), abs=1e-6)
    model.forget(rows[:70], labels[:70])
    assert answers(model, new) == pytest.approx(
        answers(sort().fit(rows[70:], labels[70:]), new), abs=1e-6
    )
    secret = repr(rows[100]["x"]).encode()
    assert secret in everything_in(model, tmp_path) and secret not in everything_in(
        model.without_rows(), tmp_path
    )


@pytest.mark.parametrize("keep_rows", [False, True])
@pytest.mark.parametrize("size", [100, 2000])
def test_old_rows_fade(size, keep_rows):
    (rows, labels), (new, truth) = table(2000), table(1000, 1)
    labels[:1200] = [{"yes": "no", "no": "yes"}[label] for label in labels[:1200]]
    model = grown(TunedNaiveBayes(half_life=150, keep_rows=keep_rows), rows, labels, size, size)
    assert model.class_count_.sum() == pytest.approx(150 / np.log(2), rel=0.03)
    assert model.score(new, truth) > 0.75
    before = model.class_count_.sum()
    assert before - model.forget(
        rows[-151:-150], labels[-151:-150]
    ).class_count_.sum() == pytest.approx(0.5, rel=0.03)


@pytest.mark.parametrize("sort", [NaiveBayes, TunedNaiveBayes])
def test_classes_are_renamed_and_merged(sort):
    (rows, labels), (new, truth) = texts(1200), texts(1000, 1)
    model = sort(priors=[0.1, 0.2, 0.3, 0.4], costs={(0, 1): 2, (2, 0): 3}).fit(rows, labels)
    before = model.predict_proba(new)
    assert model.rename_classes({0: 9}).predict_proba(new) == pytest.approx(
        before[:, [1, 2, 3, 0]], abs=1e-9
    )
    model.rename_classes({9: 1})
    assert (model.priors, model.costs) == (pytest.approx({1: 0.3, 2: 0.3, 3: 0.4}), {(2, 1): 3})
    fresh = model.unfitted().fit(rows, labels.clip(1))
    assert log_loss(model, new, truth.clip(1)) < log_loss(fresh, new, truth.clip(1)) + (
        0.03 if sort is TunedNaiveBayes else 1e-9
    )
    assert model.forget(rows, labels.clip(1)).class_count_.sum() == 0
    with pytest.raises(DecibanError, match="unknown class"):
        fresh.rename_classes({"nine": 1})


def test_forgetting_a_quarter_leaves_the_trust_in_the_weights_of_words():
    (rows, labels), new = texts(2400), texts(3000, 1)
    model = TunedNaiveBayes().fit(rows, labels)
    fitted = [*model.model_.weights.tables]
    before = model.model_.view_weights[:, fitted]
    model.forget(rows[:600], labels[:600])
    assert model.model_.view_weights[:, fitted] == pytest.approx(before, rel=0.25)
    assert (
        log_loss(model, *new)
        < log_loss(model.unfitted().fit(rows[600:], labels[600:]), *new) + 0.01
    )


def test_a_monotone_column_follows_its_class_to_a_label_of_zero():
    model = TunedNaiveBayes(monotone={"x": "yes"}).fit(*table(300))
    assert model.rename_classes({"yes": 0, "no": 1}).monotone == {"x": 0}


def test_a_new_class_takes_its_share_of_given_priors():
    model = NaiveBayes(priors={"a": 0.75, "b": 0.25}).fit({"x": list("uvuv")}, list("abab"))
    assert model.partial_fit({"x": ["w"]}, ["c"]).priors == pytest.approx(
        {"a": 0.6, "b": 0.2, "c": 0.2}
    )


def test_a_monotone_column_stays_so_through_updates_and_merges():
    rows, labels = table(1200)
    first = TunedNaiveBayes(monotone={"x": "yes"}).fit(rows[:300], labels[:300])
    contrary = [row | {"x": -3 * row["x"]} for row in rows[300:600]]
    model = first.merge(first.blank().partial_fit(contrary, labels[300:600])).partial_fit(
        rows[600:], labels[600:]
    )
    p = model.predict_proba([{"x": x, "z": 0, "level": "p"} for x in np.linspace(-12, 12, 200)])[
        :, 1
    ]
    assert np.diff(p).min() >= -1e-12 and p[-1] > p[0]


def test_cuts_intervals_and_thresholds_stay_true_as_a_model_grows():
    new, truth = table(4000, 1)
    model = grown(TunedNaiveBayes(), *table(2000), 100, 190)
    is_held = np.array(
        [label in found for label, found in zip(truth, model.predict_set(new, 0.9), strict=True)]
    )
    assert [is_held[np.array(truth) == c].mean() for c in model.classes_] == pytest.approx(
        [0.91, 0.91], abs=0.03
    )
    assert (model.familiarity(new) < 0.1).mean() == pytest.approx(0.1, abs=0.04)
    amounts = np.array(table(4000, 1, NaiveBayesRegressor)[1])
    model = grown(NaiveBayesRegressor(), *table(2000, 0, NaiveBayesRegressor), 200, 180)
    low, high = model.predict_quantiles(new, [0.1, 0.9]).T
    assert ((low <= amounts) & (amounts <= high)).mean() == pytest.approx(0.8, abs=0.04)
    rows = table(2000, 0, NaiveBayesTagger)
    expected = NaiveBayesTagger().fit(*rows).thresholds_
    assert grown(NaiveBayesTagger(), *rows, 100, 190).thresholds_ == pytest.approx(
        expected, abs=0.03
    )


def test_a_class_of_too_few_rows_is_in_every_set():
    rows, labels = table(300)
    model = TunedNaiveBayes().fit(rows, ["rare"] * 4 + labels[4:])
    with pytest.warns(UserWarning, match="Too few held-out rows of 'rare'"):
        assert all("rare" in found for found in model.predict_set(rows, 0.9))
    with pytest.raises(DecibanError, match="coverage"):
        model.predict_set(rows, 1.5)


def test_identity_follows_what_was_learned_and_not_the_file(tmp_path, monkeypatch):
    rows, labels = table(100)
    model = TunedNaiveBayes().fit(rows[1:], labels[1:])
    before, trained = model.identity_, model.trained_
    monkeypatch.setenv("SOURCE_DATE_EPOCH", str(int(trained.timestamp()) + 60))
    model.partial_fit(rows[:1], labels[:1]).save(tmp_path / "model")
    again = load(tmp_path / "model")
    assert again.identity_ == model.identity_ != before
    assert (again.trained_, (again.changed_ - trained).total_seconds()) == (trained, 60)
