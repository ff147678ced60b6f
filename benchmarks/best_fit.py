"""How near best_fit comes to the Bayes error, on data drawn from known families.

    python benchmarks/best_fit.py [--rows 30 300 3000] [--repeats 10]

Each problem is one column and two equally likely classes. A fitted model's error is worked out on
the same 20,000 quantiles of each class as the Bayes error, so there is no test-set noise. The
table gives the mean excess over the Bayes error in percentage points, beside the normal family's.
No data folder is needed.
"""

import argparse
import warnings

import numpy as np
from scipy import stats

from deciban import DecibanWarning, NaiveBayes

PROBLEMS = {
    "normal": (stats.norm(10, 2), stats.norm(13, 3)),
    "lognormal": (stats.lognorm(1.2), stats.lognorm(0.6, scale=3)),
    "uniform": (stats.uniform(0, 2), stats.uniform(1, 4)),
    "exponential": (stats.expon(scale=1), stats.expon(scale=4)),
    "gamma": (stats.gamma(0.3, scale=5), stats.gamma(3)),
    "beta": (stats.beta(0.5, 0.7), stats.beta(3, 2)),
    "poisson": (stats.poisson(1.5), stats.poisson(4)),
    "binomial": (stats.binom(12, 0.4), stats.binom(12, 0.7)),
    "geometric": (stats.geom(0.5), stats.geom(0.15)),
}
QUANTILES = (np.arange(20_000) + 0.5) / 20_000


def measure(name, rows, repeats):
    """The Bayes error, each family's mean excess over it, and how often the choice was right."""
    classes = PROBLEMS[name]
    test = np.concatenate([frozen.ppf(QUANTILES) for frozen in classes])
    truth, labels = np.repeat([0, 1], len(QUANTILES)), np.repeat([0, 1], rows)
    densities = [(d.pmf if hasattr(d.dist, "pmf") else d.pdf)(test) for d in classes]
    bayes = np.mean(np.argmax(densities, axis=0) != truth)
    errors, right = {"best_fit": [], "normal": []}, 0
    for seed in range(repeats):
        rng = np.random.default_rng(seed)
        x = np.concatenate([frozen.rvs(rows, random_state=rng) for frozen in classes])
        models = {f: NaiveBayes(columns=f, n_jobs=1).fit(x[:, None], labels) for f in errors}
        for family, model in models.items():
            errors[family].append(1 - model.score(test[:, None], truth))
        fitted = models["best_fit"].model_
        choice = fitted.recipe.views[0].family.choice(fitted.schema.columns[0], fitted.counts)
        right += choice.name == name
    return bayes, np.mean(errors["best_fit"]) - bayes, np.mean(errors["normal"]) - bayes, right


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", help="not used")
    parser.add_argument("--rows", type=int, nargs="+", default=[30, 300, 3000], help="per class")
    parser.add_argument("--repeats", type=int, default=10)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", DecibanWarning)
    print("| Family | Rows per class | Bayes error | best_fit | normal | Right family |")
    print("|---|--:|--:|--:|--:|--:|")
    for rows in arguments.rows:
        for name in PROBLEMS:
            bayes, best, normal, right = measure(name, rows, arguments.repeats)
            print(
                f"| {name} | {rows:,} | {bayes:.2%} | {100 * best:+z.2f} | {100 * normal:+z.2f} "
                f"| {right} of {arguments.repeats} |"
            )


if __name__ == "__main__":
    main()
