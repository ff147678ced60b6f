import numpy as np
import pytest
from scipy.special import softmax

from deciban import DecibanError, TunedNaiveBayes, load


def zigzag(n, n_classes, seed=0, sign=1):
    """Class 0 grows likelier with x on the whole, but not in a band, nor where `side` is b."""
    rng = np.random.default_rng(seed)
    x, side = rng.uniform(0, 10, n), rng.choice(list("aab"), n)
    scores = np.outer(np.sin(x), np.arange(n_classes))
    scores[:, 0] = sign * np.where(side == "a", 0.7, -0.2) * (x - 5) - 2 * (abs(x - 7) < 0.7)
    labels = (rng.random(n)[:, None] > softmax(scores, axis=1).cumsum(axis=1)).sum(axis=1)
    return {"x": np.where(rng.random(n) < 0.05, np.nan, x), "side": side}, labels


def curves(model):
    x = np.linspace(-3, 13, 200)
    return np.array([model.predict_proba({"x": x, "side": [s] * 200})[:, 0] for s in "abc"])


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_probability_never_falls_whatever_is_learned_later(n_classes, tmp_path):
    rows, labels = zigzag(3000, n_classes)
    assert np.diff(curves(TunedNaiveBayes().fit(rows, labels))).min() < -0.01
    model = TunedNaiveBayes(monotone={"x": 0}).fit(rows, labels)
    assert (np.ptp(curves(model), axis=1) > 0.3).all()
    model.save(tmp_path / "m.deciban")
    model, contrary = load(tmp_path / "m.deciban"), zigzag(4000, n_classes + 1, 1, sign=-1)
    for change in (
        lambda: model,
        lambda: model.partial_fit(*contrary),
        lambda: model.retune(*contrary),
        lambda: model.forget(rows, labels),
        lambda: model.retune(*contrary),
    ):
        assert np.diff(curves(change())).min() >= -1e-12


def test_it_holds_where_the_rows_are_too_few_to_tune():
    model = TunedNaiveBayes(monotone={"x": 0}).fit(*zigzag(12, 2, sign=-1))
    assert np.diff(curves(model)).min() >= 0


def test_a_true_constraint_costs_little(log_loss):
    def rows(seed):
        rng = np.random.default_rng(seed)
        x = rng.exponential(size=2000)
        return {"x": x}, rng.random(2000) < np.where(x > 1, 0.8, 0.2 + 0.1 * x)

    free, bound = (TunedNaiveBayes(monotone=m).fit(*rows(0)) for m in (None, {"x": True}))
    assert log_loss(bound, *rows(1)) < log_loss(free, *rows(1)) + 0.01


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotone": {"y": 0}}, "monotone names 'y', which is no column"),
        ({"monotone": {"x": 7}}, "unknown class"),
        ({"monotone": {"side": 0}}, "has no order"),
        ({"monotone": ["x"]}, "Give a mapping"),
        ({"monotone": {"x": 0}, "columns": {"x": "normal"}}, "declared family"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(DecibanError, match=message):
        TunedNaiveBayes(**settings).fit(*zigzag(100, 2))
