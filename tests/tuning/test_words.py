"""Runs of characters, weights of words, and texts with few rows."""

import pickle
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from deciban import DecibanError, DecibanWarning, TunedNaiveBayes, load
from deciban.counts import Saved, Vocabulary
from deciban.store.archive import read_archive
from deciban.views.base import LeftOut
from deciban.views.machines import _row_costs
from deciban.views.token_table import TokenTable

STEMS = ["refund", "deliver", "connect", "install"]
FILLERS = ["please", "the", "my", "now", "again", "it", "was", "not", "with", "for", "today", "why"]
SECRET = "xylophonist"


def inflected(n, seed, stems=STEMS):
    """No word that tells the class comes twice, but its stem does."""
    random, labels = np.random.default_rng(seed), np.resize(stems, n)
    endings = ["".join(random.choice(list("aeioubkm"), 5)) for _ in labels]
    words = [[*random.choice(FILLERS, 3), a + b] for a, b in zip(labels, endings, strict=True)]
    return {"text": [" ".join(random.permutation(row)) for row in words]}, labels


def echoed(n, seed):
    """Thirty words echo one weak hint, which counts take thirty times. One word decides."""
    random, labels = np.random.default_rng(seed), np.arange(n) % 2
    hints = labels ^ (random.random(n) < 0.25)
    echoes = [" ".join(f"{'pq'[hint]}{i}" for i in random.permutation(30)) for hint in hints]
    keys = [f"{'ab'[label]}{random.integers(25)}" for label in labels]
    return {"text": list(map(" ".join, zip(keys, echoes, strict=True)))}, labels


def fit(rows, labels, **options):
    return TunedNaiveBayes(columns="text", **options).fit(rows, labels)


def tables(model):
    return [table.whole() for table in model.model_.weights.tables.values()]


def weighted_words(model):
    return set(tables(model)[0].vocabulary.spell(tables(model)[0].ids))


def saved_words(model, path):
    model.save(path)
    with read_archive(path, "model") as (manifest, saved):
        names = [name for name, (table, _) in manifest["arrays"].items() if table == "strings"]
        return {word for name in names for word in saved.strings(name)}


@pytest.fixture(scope="module")
def trained():
    rows, labels = inflected(80, 0)
    return fit({"text": [*rows["text"], f"{SECRET} ω refund"]}, [*labels, "refund"])


@pytest.fixture
def model(trained):
    return trained.snapshot()


def test_runs_of_characters_read_words_that_were_never_seen(model):
    assert model.score(*inflected(200, 1)) > 0.97
    assert fit(*inflected(80, 0), characters=False).score(*inflected(200, 1)) < 0.5


def test_much_text_goes_without_characters(monkeypatch):
    monkeypatch.setattr("deciban.tuning.growth._MOST_CHARACTERS", 1000)
    assert not any(v.family.characters for v in fit(*inflected(80, 0)).model_.recipe.views)


def test_weights_find_the_word_that_decides():
    (rows, labels), (new, truth) = echoed(400, 0), echoed(400, 1)
    models = [fit(rows, labels, characters=False, ngrams=1, word_weights=w) for w in (True, False)]
    losses = [-m.predict_log_proba(new)[np.arange(400), truth].mean() for m in models]
    assert losses[0] < 0.7 * losses[1]
    assert not tables(models[1])


def test_weights_learn_nothing_from_random_labels():
    model = fit(inflected(300, 0)[0], np.random.default_rng(0).integers(2, size=300))
    assert -model.predict_log_proba(inflected(300, 1)[0]).mean() < np.log(2) + 0.02


def test_weights_fold_into_the_tables_of_the_counts(model):
    measures = [form.measure for form in model._scorer.forms]
    assert len(measures) == len(set(measures))


def test_two_rows_a_class_are_tuned_on():
    stems = [*STEMS, "upgrade", "cancel", "transfer", "broken"]
    model, (rows, labels) = fit(*inflected(16, 0, stems)), inflected(160, 1, stems)
    assert not any("not tuned" in note for note in model.notes_)
    assert (accuracy := model.score(rows, labels)) > 0.75  # No whole word tells: chance is 0.125.
    assert model.predict_proba(rows).max(axis=1).mean() == pytest.approx(accuracy, abs=0.25)


@pytest.mark.parametrize(
    "text", ["Why  REFUNDING, refunding?! ", "\tinstalls 東京 re\u00adfund é\u0301", "a"]
)
def test_an_explanation_is_exact_and_by_word(model, text):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DecibanWarning)
        found = model.explain({"text": text})
    words = model.model_.recipe.measures(model.model_.schema)[1].tokeniser.words(text)
    assert sorted(item.value for item in found.evidence) == sorted(set(words))
    assert found.prior + sum(item.decibans for item in found.evidence) == pytest.approx(found.total)


def test_a_run_gives_its_evidence_to_the_word_that_holds_it(model):
    found = model.explain({"text": "zzqx refunding qqq"}, "refund", "install").evidence
    assert found[0].value == "refunding"
    assert found[0].decibans > 10
    assert {(x.value, x.decibans, x.note) for x in found[1:]} == {
        ("zzqx", 0, "unknown"),
        ("qqq", 0, "unknown"),
    }
    assert not any(
        len(marker.value) == 5 and "efund" in marker.value for marker in model.strongest()
    )


def test_one_row_a_batch_a_file_and_a_pickle_agree(model, tmp_path):
    rows = inflected(10, 1)[0]
    expected = model.predict_proba(rows)
    model.save(tmp_path / "m")
    for twin in (load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert twin.predict_proba(rows) == pytest.approx(expected, abs=1e-12)
    one = model.predict_proba_one({"text": rows["text"][0]})
    assert list(one.values()) == pytest.approx(expected[0], abs=1e-12)


def test_a_forgotten_word_leaves_no_weight_and_no_trace(model, tmp_path):
    assert SECRET in weighted_words(model)
    assert {SECRET, "ω", "x"} <= saved_words(model, tmp_path / "m")
    site = model.blank().partial_fit(*inflected(8, 2))
    model.forget({"text": [f"{SECRET} ω refund"]}, ["refund"])
    loaded = pickle.loads(pickle.dumps(model))
    for left in (model, model.merge(site), site.merge(loaded)):
        assert not {SECRET, "ω", "x"} & saved_words(left, tmp_path / "m")
        assert SECRET.encode() not in pickle.dumps(left)
        assert "please" in weighted_words(left)


def test_a_word_that_one_side_still_counts_keeps_its_weight(model):
    row = {"text": [f"{SECRET} ω refund"]}, ["refund"]
    site = model.blank().partial_fit(*row)
    merged = model.forget(*row).merge(site)
    assert SECRET in weighted_words(merged)
    assert merged.predict_proba_one({"text": SECRET})["refund"] > 0.9


def test_the_least_cost_of_an_update_grows_with_its_share_of_a_class():
    counts = SimpleNamespace(weights=np.array([100.0, 2.0, 1.0]))
    given = np.array([0, 1, 2, 2]), np.array([1, 1, 0.5, 0.5]), np.array([1e-3, 1e-3, 1e-3, 0.5])
    rows = LeftOut(None, *given, 1.0, None, n_earlier=100)
    assert _row_costs(counts, rows) == pytest.approx([0.03, 0.075, 0.15, 0.5])


def test_a_class_that_comes_later_is_not_turned_down(model):
    rows, before = inflected(20, 1)[0], model.snapshot()
    late = inflected(20, 2, ["upgrade"])
    model.partial_fit(*late)
    assert model.predict_proba(inflected(50, 3, ["upgrade"])[0])[:, -1].mean() > 0.9
    found = model.forget(*late).predict_proba(rows)
    assert found == pytest.approx(before.predict_proba(rows), abs=0.02)


@pytest.mark.parametrize(
    ("share", "name", "value"),
    [(0.1, "gaps", 10**9), (0.1, "gaps", 0), (0.1, "steps", 10**6), (1, "table", 10**6)],
)
def test_edited_weights_are_refused(share, name, value):
    weights = np.random.default_rng(0).random((50, 40)) < share
    table = TokenTable.of(Vocabulary([f"{i:02}" for i in range(50)]), np.arange(50), 1.0 * weights)
    arrays = Saved(table.dump()).as_dict()
    assert np.array_equal(TokenTable.restore(Saved(arrays), 1, 40).whole().steps, table.steps)
    arrays[name][0] = value
    with pytest.raises(DecibanError, match="a weight"):
        TokenTable.restore(Saved(arrays), 1, 40)


def test_weights_saved_beside_their_counts_spell_no_token(model):
    at, table = next(iter(model.model_.weights.tables.items()))
    (measure,) = model.model_.recipe.views[at].measures(model.model_.schema)
    counted = model.model_.counts[measure]
    restored, arrays = measure.restore(Saved(counted.dump()), 4), table.dump(counted)
    found, ids = TokenTable.restore(Saved(arrays), 1, 4, restored), np.arange(counted.size)
    assert "words" not in arrays
    assert np.array_equal(*(x.weights(counted.vocabulary, ids) for x in (found, table)))


def test_a_text_of_which_nothing_is_known_gets_the_prior(deciban, tmp_path):
    model = fit(*inflected(100, 0, [*STEMS, "refund"]))
    with pytest.warns(DecibanWarning, match="Nothing was known in 3 rows"):
        found = model.predict_proba({"text": ["zzqx", "", None, "refund"]})
    assert found[:3] == pytest.approx(np.tile([0.2, 0.2, 0.2, 0.4], (3, 1)))
    for text in ("zzqx", "", None):
        with pytest.warns(DecibanWarning, match="Nothing was known in this row"):
            assert [*model.predict_proba_one({"text": text}).values()] == pytest.approx(found[0])
    model.save(tmp_path / "m")
    assert "Nothing was known in 1 row" in deciban("predict", tmp_path / "m", "--text", "zzqx").err


def test_both_can_be_turned_off_on_the_command_line(deciban, tickets):
    flags = "--no-characters", "--no-word-weights"
    assert deciban("train", tickets, "--target", "team", *flags).status == 0
    model = load(Path("tickets.deciban"))
    assert not tables(model)
    assert not any(getattr(v.family, "characters", False) for v in model.model_.recipe.views)
    assert "--plain" in deciban("train", tickets, "--target", "team", "--plain", flags[1]).err
    with pytest.raises(DecibanError, match="True or False"):
        fit(*inflected(8, 0), word_weights="no")
