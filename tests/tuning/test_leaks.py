import numpy as np
import pytest

from deciban import TunedNaiveBayes

RANDOM = np.random.default_rng(0)
Y = RANDOM.choice(["angry", "calm", "glad"], 600, p=[0.5, 0.3, 0.2])
CHATTER = [" ".join(f"w{i}" for i in row) for row in RANDOM.integers(300, size=(600, 6))]
CLOSINGS = {"angry": ["refunded", "escalated"], "calm": ["answered"], "glad": [""]}


def notes(column):
    rows = {"x": np.random.default_rng(1).normal(size=600), "suspect": list(column)}
    return [note for note in TunedNaiveBayes().fit(rows, Y).notes_ if "leak" in note]


@pytest.mark.parametrize("cells", [["late", "rude"] * 300, np.arange(600) / 7, CHATTER])
@pytest.mark.parametrize("state", ["filled", "empty"])
def test_a_column_that_is_filled_or_empty_for_one_class_is_named(cells, state):
    (note,) = notes(
        cell if (label == "calm") == (state == "filled") else None
        for cell, label in zip(cells, Y, strict=True)
    )
    assert f"'suspect' is {state} only" in note and "class 'calm'" in note


def test_a_text_that_spells_out_the_label_is_named():
    (note,) = notes(f"{t} {RANDOM.choice(CLOSINGS[y])}" for t, y in zip(CHATTER, Y, strict=True))
    assert "column 'suspect'" in note and "'refunded'" in note


def test_gaps_and_words_that_merely_help_are_no_leak():
    hints = np.where(RANDOM.random(600) < 0.7, Y, RANDOM.permutation(Y))
    assert not notes(f"{text} {hint}" for text, hint in zip(CHATTER, hints, strict=True))
    assert not notes("late" if hint == "calm" else None for hint in hints)


def test_a_column_that_one_class_always_fills_is_named():
    (note,) = notes(1.0 if label == "angry" or i % 4 == 0 else None for i, label in enumerate(Y))
    assert "mostly empty, but never in the class 'angry'" in note
