"""Thresholds, subgroups, comparisons, prediction sets, labels and drift, on the public data sets.

python benchmarks/decisions.py DATA PART [--rows N]
"""

import argparse
import tempfile
import time
import warnings
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_protocol import DataSet, data_sets
from sklearn import metrics as peer
from sklearn.model_selection import train_test_split

from deciban import DecibanError, NaiveBayes, TunedNaiveBayes, evaluate
from deciban.drift.class_shares import adapted_priors
from deciban.evaluation import Comparison, compare, metrics
from deciban.evaluation.subgroups import weak_subgroups
from deciban.tables import Notes, Reading, as_source

RESAMPLES = 200
SWAPPED = 0.05
MODELS = {"tuned": TunedNaiveBayes, "textbook": NaiveBayes}


def sampled(options, suite, names=None):
    for data in data_sets(options.data, suite, options.names or names):
        kept = np.random.default_rng(0).permutation(len(data.labels))[: options.rows]
        yield DataSet(suite, data.name, data.rows.iloc[kept], data.labels[kept], data.text_columns)


def halves(n_rows, seed):
    return np.array_split(np.random.default_rng(seed).permutation(n_rows), 2)


def thresholds(options):
    """Choose the cut on half of the held-out predictions, and try it on the other half."""
    print("data set, target, cuts found, promises kept, mean coverage, mean best coverage")
    tables = sampled(options, "tables", ["adult", "telco_churn", "letter", "bank_marketing"])
    texts = sampled(options, "text", ["banking77", "trec", "airline_tweets", "movie_polarity"])
    for data in (*texts, *tables):
        found = evaluate(TunedNaiveBayes(n_jobs=1), data.rows, data.labels, folds=3)
        for wanted in (0.9, 0.95):
            trials = []
            for seed in range(RESAMPLES):
                old, new = map(found.take, halves(found.rows, seed))
                curve = metrics.coverage(new.probabilities, new.chosen, new.truth)
                with suppress(DecibanError):
                    cut = old.threshold(accuracy=wanted).min_confidence
                    at = np.count_nonzero(curve.confidence >= cut) - 1
                    best = curve.answered[curve.accuracy >= wanted].max(initial=0)
                    trials.append((curve.accuracy[at] >= wanted, curve.answered[at], best))
            kept, coverage, best = np.mean(trials, axis=0) if trials else [np.nan] * 3
            print(
                f"{data.name:18}{wanted:6.0%}{len(trials):5}{kept:8.1%}{coverage:8.1%}{best:8.1%}",
                flush=True,
            )


def suspects(options):
    """The precision of both lists, at the length of cleanlab's and at the number swapped."""
    from cleanlab.filter import find_label_issues
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    print("data set; deciban and cleanlab at its length; the same at the number swapped")
    results = []
    for data in sampled(options, "text"):
        random, (classes, y) = np.random.default_rng(1), np.unique(data.labels, return_inverse=True)
        swapped = random.random(len(y)) < SWAPPED
        y = np.where(swapped, (y + random.integers(1, len(classes), len(y))) % len(classes), y)
        result = evaluate(TunedNaiveBayes(n_jobs=1), data.rows, y)
        words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
        p = cross_val_predict(
            LogisticRegression(C=10, max_iter=300),
            words.fit_transform(data.rows.text),
            y,
            cv=PredefinedSplit(result.predictions.folds),
            method="predict_proba",
        )
        theirs = find_label_issues(y, p, return_indices_ranked_by="self_confidence", n_jobs=1)
        ours = [one.row for one in result.suspects(len(y))]
        lengths = len(theirs), min(swapped.sum(), len(theirs))
        results.append([swapped[rows[:n]].mean() for n in lengths for rows in (ours, theirs)])
        print(f"{data.name:18}", *(f"{x:7.3f}" for x in results[-1]), flush=True)
    print(f"{'mean':18}", *(f"{x:7.3f}" for x in np.mean(results, axis=0)))


def trained_halves(options, suite, name, n_splits):
    """A model of one random half of each data set, with the other half."""
    for data in sampled(options, suite):
        for seed in range(n_splits):
            old, new = halves(len(data.labels), seed)
            model = MODELS[name](n_jobs=1).fit(data.rows.iloc[old], data.labels[old])
            yield data, model, data.rows.iloc[new]


def guards(options):
    """What the guards against flattery do on data that needs none, and on a grown training file."""
    print("data set; new rows taken as learned; learned rows found among shuffled ones; condition")
    for data, model, new, labels in held_out(options, "tables", "text", "mixed"):
        result, whole = evaluate(model, new, labels), evaluate(model, data.rows, data.labels)
        found = whole.n_learned / (len(data.labels) - len(labels))
        flattered = (
            result.flattered and f"{result.accuracy:.3f} for {result.flattered.accuracy:.3f}"
        )
        print(
            f"{data.name:18}{result.n_learned / len(labels):7.1%}{found:7.1%}",
            result.condition,
            flattered or "",
            flush=True,
        )


def held_out(options, *suites):
    """A tuned model of 70% of each data set, with the other rows and their labels."""
    for data in (data for suite in suites for data in sampled(options, suite)):
        old, new = np.split(np.arange(len(data.labels)), [int(0.7 * len(data.labels))])
        model = TunedNaiveBayes(n_jobs=1).fit(data.rows.iloc[old], data.labels[old])
        yield data, model, data.rows.iloc[new], data.labels[new]


def subgroups(options):
    """The largest difference from Fairlearn, and how often a shuffled column is named."""
    from fairlearn.metrics import MetricFrame, selection_rate

    random, differences, named = np.random.default_rng(0), [], []
    for data, model, rows, labels in held_out(options, "tables"):
        by = random.choice(["north", "south", "west"], len(labels), p=[0.5, 0.3, 0.2])
        result, theirs = evaluate(model, rows, labels, by=by), {"accuracy": peer.accuracy_score}
        theirs["balanced_accuracy"] = peer.balanced_accuracy_score
        truth, given = (x[result.predictions.rows] for x in (labels, model.predict(rows)))
        if result.positive is not None:
            truth, given = truth == result.positive, given == result.positive
            theirs["recall"] = peer.recall_score
            if len(set(by[result.predictions.rows][given])) == 3:  # Otherwise it is undefined.
                theirs["precision"] = peer.precision_score
            theirs["flagged"] = selection_rate
        levels = by[result.predictions.rows]
        frame = MetricFrame(metrics=theirs, y_true=truth, y_pred=given, sensitive_features=levels)
        for key in theirs:
            differences.append(result.gaps[key].size - frame.difference()[key])
            differences += [
                getattr(x, key) - frame.by_group[key][k] for k, x in result.groups.items()
            ]
        shuffled = (rows.sample(frac=1, random_state=seed).iloc[:, :20] for seed in range(20))
        named += [bool(weak_subgroups(result, columns)) for columns in shuffled]
        print(f"{data.name:18}{sum(named[-20:]):3} of 20", flush=True)
    print(f"At most {np.abs(differences).max():.1e} from Fairlearn, in {len(differences)} figures")
    print(f"A subgroup was named in {sum(named)} of {len(named)} runs")


def challengers(options):
    """Two models swap their answers for a random half of the rows, which makes them equal."""
    random, equal, real = np.random.default_rng(0), [], []
    for data, model, rows, labels in held_out(options, "tables"):
        half = slice(len(data.labels) // 4)
        lesser = TunedNaiveBayes(n_jobs=1).fit(data.rows.iloc[half], data.labels[half])
        found = compare(lesser, model, rows, labels)
        old, new = found.current, found.challenger
        real.append(found.better)
        for _ in range(RESAMPLES if old.classes == new.classes else 0):
            units = np.arange(old.rows) if old.related is None else old.related
            swapped = (random.random(units.max() + 1) < 0.5)[units, None]
            mixed = (np.where(x, old.probabilities, new.probabilities) for x in (swapped, ~swapped))
            pair = (replace(old, probabilities=p) for p in mixed)
            equal.append(Comparison(*pair, 0, []).better)
    print(f"An equal model was called better in {sum(equal)} of {len(equal)} runs")
    print(f"Learning 70% of the rows beat 25% in {sum(real)} of {len(real)}")


def priors(options):
    """Accuracy and log loss with and without adapted priors, where the mix moves and where not."""
    random, results = np.random.default_rng(0), defaultdict(list)
    for _, model, rows, labels in held_out(options, "tables", "text"):
        classes, codes = np.unique(labels, return_inverse=True)
        odds = (random.dirichlet(np.ones(len(classes))) / np.bincount(codes))[codes]
        moved = random.choice(len(labels), len(labels), p=odds / odds.sum())
        for name, at in [("same mix", np.arange(len(labels))), ("random mix", moved)]:
            at = at[np.isin(labels[at], model.classes_)]
            new, truth = rows.iloc[at], model.classes_.astype(str).searchsorted(labels[at])
            batches = Reading(as_source(new), model.model_.schema, Notes())
            for how, given in [
                ("as trained", None),
                ("adapted", adapted_priors(model.model_, batches, Notes())),
            ]:
                p = model.set_params(priors=given).predict_proba(new)
                results[name, how].append(
                    (np.mean(p.argmax(axis=1) == truth), metrics.log_loss(p, truth))
                )
    for key, figures in results.items():
        print(*key, *(f"{x:.3f}" for x in np.mean(figures, axis=0)), sep=", ")


def sets(options):
    """Sets at 90%, beside those of crepes by class around a model of three quarters of the rows."""
    from accuracy_peers import PEERS
    from crepes import ConformalClassifier
    from crepes.extras import hinge
    from scipy.stats import binom

    print("data set; for deciban and crepes: size, classes of 100 rows, least covered, those short")
    for suite, name in [("tables", "LightGBM"), ("text", "logistic regression")]:
        sizes = []
        for data, model, rows, labels in held_out(options, suite):
            n_old = len(data.labels) - len(labels)
            x, apart, y, y_apart = train_test_split(
                data.rows[:n_old], data.labels[:n_old], random_state=0
            )
            other = PEERS[suite][name](data).fit(x, y)
            known, classes = np.isin(y_apart, other.classes_), other.classes_
            apart, bins = apart[known], classes.searchsorted(y_apart[known])
            scores = 1 - other.predict_proba(apart)[np.arange(len(bins)), bins]
            conformal, new = (
                ConformalClassifier().fit(scores, bins=bins, seed=0),
                hinge(other.predict_proba(rows)),
            )
            held = [
                conformal.predict_set(x[:, None], bins=np.full(len(x), at), confidence=0.9)[:, 0]
                for at, x in enumerate(new.T)
            ]
            theirs = [classes[own].tolist() for own in np.transpose(held) > 0]
            line = f"{data.name:18}"
            for found in (model.predict_set(rows, coverage=0.9), theirs):
                hits = pd.Series([a in b for a, b in zip(labels, found, strict=True)]).groupby(
                    labels
                )
                large = hits.agg(["sum", "size", "mean"]).query("size >= 100")
                short = np.count_nonzero(binom.cdf(large["sum"], large["size"], 0.88) < 0.025)
                sizes.append(np.mean([len(own) for own in found]))
                line += f"{sizes[-1]:9.2f}{len(large):3}{large['mean'].min():7.1%}{short:3}"
            print(line, flush=True)
        print(f"{suite}: mean size {np.mean(sizes[::2]):.2f}, crepes {np.mean(sizes[1::2]):.2f}")


def alarms(options):
    """How often one half of a data set is said to have shifted from the other."""
    for suite, n_splits in [("tables", options.splits), ("text", 1)]:
        for name in MODELS:
            raised = []
            for data, model, rows in trained_halves(options, suite, name, n_splits):
                raised.append((found := model.drift(rows)).shifted)
                if found.shifted:
                    print(f"  {data.name}: {found}")
            print(f"{suite}, {name}: {sum(raised)} false alarms in {len(raised)}", flush=True)


def changes(options):
    """Whether a change to one column is found: in up to three columns of each table."""

    def is_found(model, rows, column):
        return next(one.shifted for one in model.drift(rows) if one.column == column)

    for name in MODELS:
        found = defaultdict(list)
        for _, model, rows in trained_halves(options, "tables", name, 1):
            kinds = model.kinds_.items()
            for column in [c for c, kind in kinds if kind == "number"][:3]:
                cells = pd.to_numeric(rows[column], errors="coerce")
                for change, factor in [("unit × 2.2", 2.2), ("unit ÷ 100", 0.01)]:
                    changed = rows.assign(**{column: cells * factor})
                    found[change].append(is_found(model, changed, column))
            for column in [c for c, kind in kinds if kind == "category"][:3]:
                cells = rows[column].astype(object)
                changed = rows.assign(**{column: cells.mask(cells == cells.mode()[0], "recoded")})
                found["commonest level recoded"].append(is_found(model, changed, column))
        for data in sampled(options, "text", ["banking77", "newsgroups20"]):
            old, new = halves(len(data.labels), 0)
            for topic in pd.Series(data.labels).value_counts().index[:3]:
                is_topic = data.labels == topic
                known, others = old[~is_topic[old]], new[~is_topic[new]]
                model = MODELS[name](n_jobs=1).fit(data.rows.iloc[known], data.labels[known])
                strangers = np.flatnonzero(is_topic)[:100]
                for part in (10, 4):
                    mixed = data.rows.iloc[np.r_[strangers, others[: (part - 1) * len(strangers)]]]
                    found[f"new topic in 1 row of {part}"].append(is_found(model, mixed, "text"))
        for change, hits in found.items():
            print(f"{name}, {change}: found {sum(hits)} of {len(hits)}", flush=True)


def speed(options):
    """The CPU seconds of drift and of predict on one file, the better of two runs each."""
    chosen = [("tables", "adult", 10), ("tables", "spambase", 20), ("text", "banking77", 10)]
    for suite, name, copies in [*chosen, ("text", "clothing_reviews", 3)]:
        (data,) = data_sets(options.data, suite, [name])
        model = TunedNaiveBayes(n_jobs=1).fit(data.rows[::4], data.labels[::4])
        with tempfile.TemporaryDirectory() as folder:
            pd.concat([data.rows] * copies).to_csv(path := Path(folder) / "rows.csv", index=False)
            seconds = {model.predict: [], model.drift: []}
            for work in [*seconds] * 2:
                start = time.process_time()
                work(path)
                seconds[work].append(time.process_time() - start)
        predict, drift = map(min, seconds.values())
        size = f"{copies * len(data.rows):9,} rows"
        print(f"{name:18}{size}{predict:7.2f} s{drift:7.2f} s{drift / predict:6.2f}x", flush=True)


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (
            thresholds,
            guards,
            subgroups,
            challengers,
            priors,
            sets,
            suspects,
            alarms,
            changes,
            speed,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--rows", type=int, help="Take a sample of each data set.")
    parser.add_argument("--names", nargs="+", help="Only these data sets.")
    parser.add_argument("--splits", type=int, default=5, help="Random halves of each table.")
    warnings.simplefilter("ignore")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
