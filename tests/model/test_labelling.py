import csv

import numpy as np
import pytest

from deciban import DecibanError, NaiveBayes, TunedNaiveBayes
from deciban.model import labelling

KNOWN = {"text": ["refund my money", "reset my password"], "team": ["billing", "access"]}
PARCELS = [f"where is the parcel {n}" for n in ("now", "today", "please", "then", "again")]
CARDS = [f"stolen bank card {n}" for n in ("help", "abroad", "yesterday")]
SURE = ["refund money"] * 15 + ["reset password"] * 15


@pytest.fixture(scope="module")
def model():
    return NaiveBayes(columns="text", alpha=0.01).fit(KNOWN, "team")


def test_each_choice_stands_for_the_most_rows_that_no_earlier_one_does(model):
    pile = [*SURE, "quokka", *CARDS, *PARCELS, ""]
    chosen = model.next_to_label({"text": pile}, 3)
    assert chosen.dtype.kind == "i"
    first, second, _ = (pile[at] for at in chosen)
    assert first in PARCELS
    assert second in CARDS


def test_copies_come_last_and_every_row_comes_once(model):
    pile = ["odd thing"] * 5 + ["refund money", "reset password"]
    chosen = model.next_to_label({"text": pile}, 100).tolist()
    assert sorted(chosen) == list(range(7))
    assert len({pile[at] for at in chosen[:3]}) == 3
    assert model.next_to_label({"text": pile}, 0).tolist() == []
    assert model.next_to_label({"text": pile[:1]}, 0).tolist() == []


@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
def test_a_table_gives_the_rows_nearest_the_boundary(estimator):
    x = np.linspace(-3, 3, 200)
    model = estimator().fit({"x": x}, x + np.random.default_rng(0).normal(0, 0.5, 200) > 0)
    assert set(model.next_to_label({"x": [-3.0, 0.1, 0.1, 2.5, -0.3]}, 2)) == {1, 4}


def test_meaning_decides_which_rows_are_alike():
    class Topics:
        def encode(self, texts):
            return np.eye(8)[[ord(text[-1]) % 8 for text in texts]]

    known = {"text": ["a 0", "b 0", "c 1", "d 1"], "y": ["x", "x", "y", "y"]}
    model = TunedNaiveBayes(columns="text", meaning=Topics()).fit(known, "y")
    pile = ["one2", "two3", "three3", "four3", "five4", "six4"]
    assert [pile[at][-1] for at in model.next_to_label({"text": pile}, 3)] == ["3", "4", "2"]


def test_positions_hold_across_batches_and_blank_rows(model, tmp_path, monkeypatch):
    monkeypatch.setattr(labelling, "_MOST_KEPT", 6)
    monkeypatch.setattr("deciban.estimators.base._SCORES_AT_ONCE", 6)
    texts = [*SURE[:20], None, *SURE[20:], *PARCELS[:3]]
    lines = [f"{at},{text}" if text else "," for at, text in enumerate(texts)]
    (tmp_path / "pile.csv").write_text("\n".join(["id,text", *lines]))
    assert texts[model.next_to_label(tmp_path / "pile.csv", 1)[0]] in PARCELS


@pytest.mark.parametrize("n", [-1, 2.5, "3"])
def test_a_bad_number_is_refused(model, n):
    with pytest.raises(DecibanError, match="n is"):
        model.next_to_label({"text": SURE}, n)


def test_the_command_writes_whole_unlabelled_rows(model, deciban, tmp_path):
    path, pile, out = (tmp_path / name for name in ("m.deciban", "pile.csv", "out.csv"))
    model.save(path)
    lines = [f"00{at},{text},access" for at, text in enumerate(PARCELS)] + [f"007,{CARDS[0]},"]
    pile.write_text("\n".join(["id,text,team", *lines]))
    ran = deciban("next-to-label", path, pile, "-n", 3, "-o", out)
    assert "Passed over 5 rows" in ran.err
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert rows == [{"id": "007", "text": CARDS[0], "team": ""}]

    pile.write_text("\n".join(["id,text,Team", *lines]))
    assert deciban("next-to-label", path, pile).out == f"id,text,Team\n007,{CARDS[0]},\n"

    pile.write_text("\n".join(["id,text,team", *lines[:-1]]))
    ran = deciban("next-to-label", path, pile)
    assert ran.status == 2
    assert "has a label" in ran.err

    pile.write_text(f"id,text\n1,{CARDS[0]}")
    assert deciban("next-to-label", path, pile).out == f"id,text,team\n1,{CARDS[0]},\n"
