import json
from dataclasses import replace
from pathlib import Path

import pytest

from deciban.authorship import Attributor
from deciban.authorship.learners import LEARNERS
from deciban.errors import DecibanError
from deciban.estimators import NaiveBayes

FORMATS = Path(__file__).parents[1] / "store" / "formats"


@pytest.mark.parametrize("learner", LEARNERS)
def test_saving_and_loading_changes_nothing(corpus, prose, tmp_path, learner):
    before = Attributor(features="words+sfl", learner=learner).fit(corpus.only(["ann", "bob"]))
    before.save(tmp_path / "a.deciban")
    after = Attributor.load(tmp_path / "a.deciban")
    text = prose(0, 1500)
    assert before.predict([text]) == "ann"
    assert after.attribute(text).to_dict() == before.attribute(text).to_dict()
    assert after.get_params() == before.get_params()


@pytest.mark.filterwarnings("ignore:.*was trained on")
def test_a_users_list_travels_in_the_file(corpus, tmp_path):
    (tmp_path / "mine.txt").write_text("the\nof\nupon the")
    before = Attributor(features=["fw"], function_words=tmp_path / "mine.txt").fit(corpus)
    before.save(tmp_path / "a.deciban")
    (tmp_path / "mine.txt").unlink()
    after = Attributor.load(tmp_path / "a.deciban")
    assert (after.predict_proba(corpus.texts) == before.predict_proba(corpus.texts)).all()


def test_the_choice_of_features_travels_in_the_file(corpus, prose, tmp_path):
    before = Attributor(features="mfw+mfc", ngram=2, most_frequent=40, culling=50).fit(corpus)
    before.save(tmp_path / "a.deciban")
    answer = Attributor.load(tmp_path / "a.deciban").attribute(prose(2, 1500), top=99)
    assert answer.to_dict() == before.attribute(prose(2, 1500), top=99).to_dict()
    assert (answer.best, len(answer.evidence)) == ("cy", 80)


def test_other_files_are_refused(attributor, tmp_path):
    path = tmp_path / "a.deciban"
    attributor.save(path)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(DecibanError, match="damaged"):
        Attributor.load(path)
    NaiveBayes().fit({"x": [1.0, 2.0]}, ["a", "b"]).save(path)
    with pytest.raises(DecibanError, match="holds a deciban 'model'"):
        Attributor.load(path)


def test_arrays_that_do_not_fit_are_refused(corpus, tmp_path):
    attributor = Attributor(learner="c45").fit(corpus)
    model, tree = attributor.model_, attributor.model_.scorer
    for wrong, message in [
        (replace(model, scorer=replace(tree, children=0 * tree.children)), "not a tree"),
        (replace(model, rates=model.rates[:, 1:]), "wrong shape"),
    ]:
        attributor.model_ = wrong
        attributor.save(tmp_path / "a.deciban")
        with pytest.raises(DecibanError, match=message):
            Attributor.load(tmp_path / "a.deciban")


def test_an_attributor_of_format_1_keeps_its_tokeniser(tmp_path):
    Attributor.load(FORMATS / "1" / "attributor.deciban").save(tmp_path / "again.deciban")
    again = Attributor.load(tmp_path / "again.deciban")
    assert again.attribute("ab\u200dcd").words == 2


DECIDED = json.loads(Path(__file__).with_name("decided.json").read_text())


@pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")
@pytest.mark.parametrize("name", DECIDED)
def test_an_old_file_decides_as_its_release_did(name, tmp_path):
    """The release that last wrote format 2 gave these answers to the recorded rows."""
    path = FORMATS / name
    recorded = {
        k: v for one in path.parent.glob("*.json") for k, v in json.loads(one.read_text()).items()
    }
    rows = recorded[path.stem]["rows"]
    Attributor.load(path).save(tmp_path / "again.deciban")
    for attributor in map(Attributor.load, [path, tmp_path / "again.deciban"]):
        assert attributor.decide(rows).tolist() == DECIDED[name]["authors"]
        found = [attributor.attribute(row).resemblance for row in rows]
        assert found == pytest.approx(DECIDED[name]["resemblances"], abs=1e-3)


def test_an_attributor_that_never_names_anybody_opens(prose, tmp_path):
    before = Attributor().fit([prose(0, 400, seed) for seed in range(9)], list("abc") * 3)
    before.save(tmp_path / "a.deciban")
    assert Attributor.load(tmp_path / "a.deciban").error_rates(
        400
    ).false_rejection == pytest.approx(1)
