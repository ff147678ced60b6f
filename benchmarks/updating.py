"""A model that learns more and forgets, beside one that is fitted afresh.

python benchmarks/updating.py DATA [streams] [peers] [grown] [kept] [forgetting] [row] [--sets ...]

Times are CPU seconds. `peers` needs river and vowpalwabbit.
"""

import argparse
import re
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_protocol import data_sets, splits
from sklearn.metrics import roc_auc_score

from deciban import TunedNaiveBayes

STREAMS = ("elec", "weather", "commits")
N_BATCHES = 20


def own_probabilities(model, rows, labels):
    """Whether each row is predicted rightly, and the probability of its class."""
    p, classes = model.predict_proba(rows), model.classes_
    return classes[p.argmax(axis=1)] == labels, (p * (classes == labels[:, None])).sum(axis=1)


def figures(right, p):
    return np.mean(right), -np.log(np.maximum(p, 1e-4)).mean()


def batches(n_rows):
    """The first tenth, and then the rest in equal parts."""
    return np.arange(n_rows // 10), np.array_split(np.arange(n_rows // 10, n_rows), N_BATCHES)


def stream(folder, name):
    rows = pd.read_csv(folder / f"streams/{name}.csv.gz", keep_default_na=False)
    if name == "commits":
        return rows[["text"]], rows["area"].to_numpy(str)
    return rows.iloc[:, :-1], rows.iloc[:, -1].to_numpy(str)


def say(name, method, found, seconds):
    accuracy, log_loss = figures(*map(np.concatenate, zip(*found, strict=True)))
    print(f"{name:9}{method:34}{accuracy:7.3f}{log_loss:7.3f}{seconds:7.1f} s", flush=True)


def streams(options):
    for name in options.sets or STREAMS:
        rows, labels = stream(options.folder, name)
        first, rest = batches(len(rows))
        methods = {
            "updated": {},
            "fitted afresh": None,
            "half-life of a fifth": {"half_life": len(rows) / 5},
        }
        for method, arguments in list(methods.items())[: 1 if options.quick else None]:
            start, found = time.process_time(), []
            model = TunedNaiveBayes(n_jobs=1, **arguments or {}).fit(
                rows.iloc[first], labels[first]
            )
            for batch in rest:
                found.append(own_probabilities(model, rows.iloc[batch], labels[batch]))
                if arguments is None:
                    model.fit(rows[: batch[-1] + 1], labels[: batch[-1] + 1])
                else:
                    model.partial_fit(rows.iloc[batch], labels[batch])
            say(name, method, found, time.process_time() - start)


class Vowpal:
    """Vowpal Wabbit behind river's methods: logistic loss, one class against all, and bigrams."""

    def __init__(self, classes):
        import vowpalwabbit

        self.classes = list(classes)
        flags = f"--oaa {len(classes)} --probabilities --loss_function logistic -b 24 --ngram t2"
        self.workspace = vowpalwabbit.Workspace(f"{flags} --quiet")

    def line(self, row):
        if isinstance(row, str):
            return "|t " + " ".join(re.findall(r"\w+", row.lower()))
        return "|n " + " ".join(f"c{at}:{x}" for at, x in enumerate(row.values()))

    def learn_one(self, row, label):
        self.workspace.learn(f"{self.classes.index(label) + 1} {self.line(row)}")

    def predict_proba_one(self, row):
        return dict(zip(self.classes, self.workspace.predict(self.line(row)), strict=True))


def peers(options):
    from river import feature_extraction, forest, linear_model, naive_bayes, preprocessing, tree

    for name in options.sets or STREAMS:
        rows, labels = stream(options.folder, name)
        first, rest = batches(len(rows))
        models = {"Vowpal Wabbit": Vowpal(np.unique(labels))}
        if name == "commits":
            cells = rows["text"].tolist()
            models["river, multinomial NB"] = (
                feature_extraction.BagOfWords() | naive_bayes.MultinomialNB(0.1)
            )
            models["river, softmax regression"] = (
                feature_extraction.BagOfWords() | linear_model.SoftmaxRegression()
            )
        else:
            cells = rows.to_dict("records")
            models["river, softmax regression"] = (
                preprocessing.StandardScaler() | linear_model.SoftmaxRegression()
            )
            models["river, Hoeffding tree"] = tree.HoeffdingTreeClassifier()
            models["river, adaptive random forest"] = forest.ARFClassifier(seed=0)
        for method, model in models.items():
            start, found = time.process_time(), []
            for batch in [first, *rest]:
                if batch is not first:
                    answers = [(model.predict_proba_one(cells[at]), labels[at]) for at in batch]
                    found.append(
                        (
                            [max(p, key=p.get) == y for p, y in answers],
                            [p.get(y, 0) for p, y in answers],
                        )
                    )
                for at in batch:
                    model.learn_one(cells[at], labels[at])
            say(name, method, found, time.process_time() - start)


def first_splits(options, suites):
    for suite in suites:
        for data in data_sets(options.folder, suite, options.sets):
            yield suite, data.name, *next(splits(data))


def grown(options, **arguments):
    """Tuned on a tenth and updated with the rest, beside one fit: accuracy and log loss."""
    found = {}
    for suite, name, train, test, labels, truth in first_splits(options, options.suites):
        first, rest = batches(len(train))
        model = TunedNaiveBayes(n_jobs=1, **arguments).fit(train.iloc[first], labels[first])
        for batch in rest:
            model.partial_fit(train.iloc[batch], labels[batch])
        models = [model] if options.quick else [model, model.unfitted().fit(train, labels)]
        own = np.ravel([figures(*own_probabilities(m, test, truth)) for m in models])
        found.setdefault(suite, []).append(own)
        print(f"{suite:7}{name:18}", *(f"{x:7.4f}" for x in own), flush=True)
    for suite, own in found.items():
        print(f"{suite:7}{'MEAN':18}", *(f"{x:7.4f}" for x in np.mean(own, axis=0)))


def kept(options):
    grown(options, keep_rows=True)


def forgetting(options):
    """The AUC for telling forgotten rows from new ones, and the accuracy beside a fresh fit."""
    for _, name, train, test, labels, truth in first_splits(options, options.suites):
        whole = TunedNaiveBayes(n_jobs=1).fit(train, labels)
        for share, one_by_one in [(0.01, False), (0.1, False), (0.25, False), (0.1, True)]:
            if one_by_one and (options.quick or len(train) > 5000):
                continue
            n, model = max(int(share * len(train)), 1), whole.snapshot()
            for part in np.array_split(np.arange(n), n if one_by_one else 1):
                model.forget(train.iloc[part], labels[part])
            fresh, found = whole.unfitted().fit(train[n:], labels[n:]), []
            for own in (model, fresh):
                gone, (right, new) = (
                    own_probabilities(own, train[:n], labels[:n])[1],
                    own_probabilities(own, test, truth),
                )
                found += [
                    roc_auc_score(np.arange(n + len(new)) < n, np.append(gone, new)),
                    *figures(right, new),
                ]
            how = f"{share:.0%} {'one by one' if one_by_one else 'at once'}"
            print(f"{name:18}{how:16}", *(f"{x:7.3f}" for x in found), flush=True)


def row(options):
    """Milliseconds to learn one row and predict another, and the size of the file in kB."""
    for suite, name, train, test, labels, truth in first_splits(options, options.suites):
        found = []
        for n_rows in (len(train) // 10, len(train)):
            model, times = TunedNaiveBayes(n_jobs=1).fit(train[:n_rows], labels[:n_rows]), []
            with tempfile.TemporaryDirectory() as folder:
                model.save(path := Path(folder, "model"))
                size = path.stat().st_size / 1000
            rows = test[:41].astype(object).where(test[:41].notna(), None).to_dict("records")
            for one, label, other in zip(rows, truth, rows[1:], strict=False):
                start = time.process_time()
                model.partial_fit([one], [label]).predict_proba_one(other)
                times.append(1000 * (time.process_time() - start))
            found += [np.median(times), size]
        print(f"{suite:7}{name:18}", *(f"{x:9.1f}" for x in found), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the data folder, which holds index.json")
    parser.add_argument("parts", nargs="+")
    parser.add_argument("--sets", nargs="+", help="only these data sets")
    parser.add_argument("--suites", nargs="+", default=["tables", "text"])
    parser.add_argument("--quick", action="store_true", help="leave out the slower comparisons")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in options.parts:
        globals()[part](options)
