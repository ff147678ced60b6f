"""What is counted beside weighted rows weighs what one of them does."""

import numpy as np
import pytest

from deciban import NaiveBayes, TunedNaiveBayes, evaluate

from ..topics import rows

DESCRIPTIONS = {"money": "bill refund", "travel": "flight hotel"}


@pytest.mark.parametrize("weight", [0.001, 1, 50])
def test_a_description_weighs_what_a_typical_row_does(weight):
    table, weights = rows(5), np.full(15, weight)
    model = TunedNaiveBayes(descriptions=DESCRIPTIONS).fit(table, "label", weights)
    assert model.class_count_ / weight == pytest.approx([5, 6, 5, 1])
    assert evaluate(model, table, sample_weight=weights).in_sample
    assert model.retune(table, "label", weights).class_count_ / weight == pytest.approx(
        [5, 6, 5, 1]
    )


def test_an_update_without_weights_says_what_the_training_rows_weighed():
    table = rows(5)
    model = NaiveBayes().fit(table, "label", np.full(15, 0.01))
    assert model.partial_fit(table, "label", sample_weight=np.full(15, 0.01)).notes_ == []
    assert "had about 0.01" in model.partial_fit(table).notes_[0]
