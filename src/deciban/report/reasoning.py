"""Plots for reasoning. Each draws on `ax`, or on a new pyplot figure, and returns the axes."""

from typing import TYPE_CHECKING, Any

import numpy as np

from deciban.kernels.arrays import Floats
from deciban.reasoning import BayesError, Hypotheses, Posterior
from deciban.report import palette
from deciban.report.figures import drawing, legend, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED_STEPS = 20
_POINTS = 400
_TAIL = 0.001
_BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}


def plot_hypotheses(hypotheses: Hypotheses, ax: "Axes | None" = None) -> "Axes":
    """Each hypothesis's probability, from its prior through each observation in turn."""
    history = hypotheses.history
    beliefs = [hypotheses.priors, *(posteriors for _, posteriors in history)]
    few = len(history) <= _MOST_NAMED_STEPS
    with drawing(ax, 7, 3.2) as ax:
        lines = [
            ax.plot([now[name] for now in beliefs], marker="o" * few, markersize=4, **_line(i))[0]
            for i, name in enumerate(hypotheses)
        ]
        if few:
            steps = [
                literal(seen, 12) if np.isscalar(seen) else f"no. {number}"
                for number, (seen, _) in enumerate(history, 1)
            ]
            slanted = len(steps) * max(map(len, steps), default=0) > 60
            ax.set_xticks(range(len(beliefs)), ["prior", *steps], rotation=45 * slanted)
        ax.set(xlabel="Observations", ylabel="Probability", ylim=(-0.03, 1.03))
        ax.yaxis.set_major_formatter("{x:.0%}")
        legend(ax, lines, list(hypotheses), **_BESIDE)
    return ax


def plot_posterior(posterior: Posterior, mass: float = 0.95, ax: "Axes | None" = None) -> "Axes":
    """The prior, dashed, and the posterior with its credible interval shaded, for each level."""
    parts = [posterior.marginal(level) for level in posterior.levels] or [posterior]
    is_rate = posterior.prior.name == "gamma"
    with drawing(ax, 7, 3.2) as ax:
        lines, peaks, right = [], [], 1.0
        for i, part in enumerate(parts):
            before, after = part.prior.to_scipy(), part.distribution.to_scipy()
            if is_rate:
                # A vague prior reaches so far that the posterior would be a hairline.
                right = float(np.clip(before.isf(0.05), *after.isf(_TAIL) * np.array([1, 3])))
            x = np.union1d(np.linspace(0, right, _POINTS)[1:-1], _bulk(after))
            low, high = part.interval(mass)
            inside, colour = np.linspace(low, high, _POINTS), palette.colour(i)
            dashed = ax.plot(x, before.pdf(x), "--", color=colour, linewidth=0.9)[0]
            lines += ax.plot(x, after.pdf(x), color=colour)
            shade = ax.fill_between(inside, after.pdf(inside), color=colour, alpha=0.2, linewidth=0)
            # A density may rise without limit at an end.
            peaks += [found.pdf(_bulk(found, 0.1)).max() for found in (before, after)]
        top = 1.15 * max(*peaks[1::2], min(max(peaks), 2 * max(peaks[1::2])))
        what = "Rate" if is_rate else "Probability"
        ax.set(xlabel=what, ylabel="Density", xlim=(0, right), ylim=(0, top))
        labels = [*(posterior.levels or ["posterior"]), "prior", f"{100 * mass:g}% credible"]
        legend(ax, [*lines, dashed, shade], labels, **_BESIDE)
        if not posterior.levels:
            ax.set_title(f"Mean {posterior.mean:.3g}, credibly from {low:.3g} to {high:.3g}")
    return ax


def plot_bayes_error(found: BayesError, ax: "Axes | None" = None) -> "Axes":
    """Each class's density times its prior, with what goes to another class shaded."""
    classes = list(found.distributions.values())
    is_whole = hasattr(getattr(classes[0], "dist", classes[0]), "pmf")
    x = np.unique(np.concatenate([_bulk(distribution) for distribution in classes]))
    thresholds = [threshold for threshold in found.thresholds if x[0] < threshold < x[-1]]
    x = np.union1d(x, np.linspace(x[0], x[-1], _POINTS))
    x = np.unique(np.rint(x)) if is_whole else np.union1d(x, thresholds)
    heights = np.array([d.pmf(x) if is_whole else d.pdf(x) for d in classes])
    heights *= np.array(list(found.priors.values()))[:, None]
    with drawing(ax, 7, 3.2) as ax:
        style = "steps-mid" if is_whole else "default"
        lines = [ax.plot(x, y, drawstyle=style, **_line(i))[0] for i, y in enumerate(heights)]
        # All but the highest are errors. Stacked, their area is the Bayes error.
        errors = np.sort(heights, axis=0)[:-1].sum(axis=0)
        step: Any = "mid" if is_whole else None
        shade = ax.fill_between(x, errors, step=step, color=palette.NEUTRAL, alpha=0.5, linewidth=0)
        for threshold in thresholds:
            ax.axvline(threshold, color=palette.MUTED, linestyle=":", linewidth=1)
        ax.set(xlabel="Value", ylabel=f"Prior × {'probability' if is_whole else 'density'}")
        ax.set_ylim(bottom=0)
        ax.set_title(f"Bayes error {100 * found.error:.3g}%")
        legend(ax, [*lines, shade], [*found.distributions, "errors"], **_BESIDE)
    return ax


def _line(position: int) -> dict[str, Any]:
    return {"color": palette.colour(position), "linestyle": palette.dash(position)}


def _bulk(distribution: Any, tail: float = _TAIL) -> Floats:
    """Evenly spaced values over all but the tails."""
    return np.linspace(distribution.ppf(tail), distribution.isf(tail), _POINTS)
