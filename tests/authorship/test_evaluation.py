import numpy as np
import pytest

from deciban.authorship import Attributor, evaluate, grid
from deciban.authorship.styles import CountedCorpus
from deciban.errors import DecibanError


@pytest.fixture(scope="module")
def no_styles(prose):
    """Every work has rates of its own, which have nothing to do with its author."""
    texts = [prose(work, 500, seed) for work in range(40) for seed in range(4)]
    return texts, np.repeat(np.arange(40) % 2, 4), np.repeat(np.arange(40), 4)


def test_distinct_styles_are_told_apart(corpus):
    found = evaluate(Attributor(), corpus, folds=4)
    assert (found.works_right, len(found.works), found.passages) == (16, 16, 64)
    assert found.confusion == (16 * np.eye(4)).tolist()
    assert (found.accuracy, found.balanced_accuracy) == (1, 1)
    assert found.log_loss < 0.1


def test_no_passage_of_a_held_out_work_is_trained_on(no_styles):
    texts, authors, works = no_styles
    honest = evaluate(Attributor(), texts, authors, works, folds=4)
    assert honest.accuracy < 0.65
    assert honest.log_loss == pytest.approx(np.log(2), abs=0.1)
    assert evaluate(Attributor(), texts, authors, folds=4).accuracy > honest.accuracy + 0.2


def test_features_are_chosen_inside_each_fold(corpus, monkeypatch):
    seen, choose = [], CountedCorpus.choose

    def watched(counted, rows):
        seen.append(len(set(counted.works[rows])))
        return choose(counted, rows)

    monkeypatch.setattr(CountedCorpus, "choose", watched)
    evaluate(Attributor(features="cw"), corpus, folds=4)
    grid(Attributor(), corpus, folds=4, feature_sets=["cw"], learner_names=["nb"])
    assert max(seen) == 12


def test_a_fold_gives_what_a_user_would_get(prose):
    texts = [prose(author, 1500, seed, spread=0.15) for author in range(2) for seed in range(4)]
    authors = list("aaaabbbb")
    held_out = evaluate(Attributor(), texts, authors, folds=8).works[0]
    answer = Attributor().fit(texts[1:], authors[1:]).attribute(texts[0])
    assert held_out.predicted == answer.best
    assert held_out.probability == pytest.approx(answer.probabilities[answer.best], abs=0.01)


def test_the_grid_agrees_with_single_evaluations(no_styles):
    options = {"feature_sets": ["FW", "cw+cng"], "learner_names": ["nb", "cosine"]}
    found = grid(Attributor(), *no_styles, folds=2, **options)
    assert (found.features, found.passages, found.works) == (["fw", "cw+cng"], 160, 40)
    for i, j in (0, 1), (1, 0):
        alone = Attributor(features=found.features[i], learner=found.learners[j])
        expected = evaluate(alone, *no_styles, folds=2)
        assert found.works_right[i][j] == expected.works_right
        # The grid is not calibrated, so short passages lean a little differently.
        assert found.accuracy[i][j] == pytest.approx(expected.accuracy, abs=0.03)


def test_an_only_work_is_trained_on_but_not_tested(corpus):
    found = evaluate(Attributor(), corpus.texts[:9], corpus.authors[:9], folds=2)
    assert {work.author for work in found.works} == {"ann", "bob"}
    assert "single work by 'cy'" in found.notes[0]


def test_what_cannot_be_evaluated_is_refused(corpus):
    with pytest.raises(DecibanError, match="Every author has a single work"):
        evaluate(Attributor(), corpus.texts[::4], corpus.authors[::4])
    with pytest.raises(DecibanError, match="2 or more"):
        evaluate(Attributor(), corpus, folds=1)
