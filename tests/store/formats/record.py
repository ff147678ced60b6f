"""Save small models of generated rows, and their answers, in the present format.

python tests/store/formats/record.py tests/store/formats/N
"""

import json
import runpy
import sys
import warnings
from pathlib import Path

import numpy as np

from deciban import NaiveBayes, NaiveBayesRegressor, NaiveBayesTagger, TunedNaiveBayes, families
from deciban.authorship import Attributor

random = np.random.default_rng(0)

# Words that a later tokeniser could read in another way.
WORDS = [
    "re\u00adfund",
    "refund",
    "ﬁle",
    "file",
    "ＡＰＩ",
    "api",
    "อาหารอร่อย",
    "❤\ufe0f",
    "日本",
    "é!",
]
PROSE = "the of and to a in that it was he she upon would not but , . co\u00adoperate ﬁne".split()  # noqa: SIM905


ENCODER = runpy.run_path(str(Path(__file__).with_name("encoder.py")))["Letters"]()


def text(c, words=WORDS, n=6):
    rates = np.roll(np.arange(1.0, len(words) + 1), 3 * c) ** 2
    return " ".join(random.choice(words, n, p=rates / rates.sum()))


def table(n):
    """Every kind, and strings that later inference could take for another kind."""
    classes = (np.arange(n) % 3).tolist()
    cells = {
        "amount": lambda c: f"{random.gamma(2 + c, 900):,.2f} €".translate({44: 46, 46: 44}),
        "day": lambda c: f"{random.integers(13, 29)}/{random.integers(1, 5) + 2 * c:02}/2024",
        "flag": lambda c: "yes" if random.random() < 0.2 + 0.3 * c else "no",
        "code": lambda c: f"00{random.binomial(3, 0.2 + 0.3 * c)}",
        "clock": lambda c: f"{random.integers(0, 3) + 9 + c:02}:30",
        "link": lambda c: f"https://example.org/{random.binomial(2, 0.2 + 0.3 * c)}/news",
        "serial": lambda c: str(570_000_000_000_000_000 + int(random.integers(10**15)) * (c + 1)),
        "message": text,
        "counts": lambda c: random.poisson(np.roll([3, 1, 1], c)).tolist(),
    }
    rows = {
        name: [None if random.random() < 0.08 else cell(c) for c in classes]
        for name, cell in cells.items()
    }
    return rows, ["abc"[c] for c in classes]


def every_family(n):
    classes = np.arange(n) % 3
    numbers = ["normal", "lognormal", "uniform", "exponential", "gamma", "histogram", "best_fit"]
    rows = {name: random.gamma(2 + classes).round(3).tolist() for name in numbers}
    rows |= {name: (1 + random.poisson(1 + classes)).tolist() for name in ("poisson", "geometric")}
    rows |= {
        name: [text(c) for c in classes] for name in ("multinomial", "complement", "bernoulli")
    }
    rows["binomial"] = random.binomial(5, 0.2 + 0.3 * classes).tolist()
    rows["beta"] = random.beta(2 + classes, 3).tolist()
    rows["categorical"] = [text(c, n=1) for c in classes]
    rows["dirichlet"] = [random.dirichlet(np.roll([4, 2, 1], c)).tolist() for c in classes]
    return rows, classes.tolist()


def matrix(n):
    rows = random.normal(size=(n, 3)).round(3)
    return rows.tolist(), (rows[:, 0] * rows[:, 1] > 0).tolist()


def models():
    """Each model, what makes its rows, and how many it learns."""
    declared = {name: name for name in every_family(1)[0]} | {"binomial": families.Binomial(n=5)}
    characters = families.Multinomial(ngrams=(2, 3), characters=True)
    decisions = {"priors": "uniform", "costs": {("a", "b"): 5}}
    return {
        "textbook-kinds": (NaiveBayes(ngrams=2, **decisions), table, 60),
        "textbook-families": (NaiveBayes(columns=declared), every_family, 60),
        "textbook-characters": (NaiveBayes(columns={"message": characters}), table, 60),
        "textbook-counts": (NaiveBayes(columns="multinomial"), counts, 30),
        "tuned-kinds": (TunedNaiveBayes(), table, 300),
        "tuned-declared": (TunedNaiveBayes(columns={"amount": "gamma"}, ngrams=1), table, 90),
        "tuned-pairs": (TunedNaiveBayes(), matrix, 400),
        "tuned-monotone": (TunedNaiveBayes(monotone={"amount": "c"}, group="serial"), table, 120),
        "tuned-embedding": (TunedNaiveBayes(columns={"counts": "embedding"}), table, 90),
        "tuned-meaning": (TunedNaiveBayes(meaning=ENCODER, descriptions={"a": "file"}), table, 60),
        "textbook-sparse": (NaiveBayes(columns="text"), many_classes, 400),
        "regressor": (NaiveBayesRegressor(steps=4), amounts, 120),
        "tagger": (NaiveBayesTagger(), tagged, 120),
        "tuned-kept": (TunedNaiveBayes(keep_rows=True), table, 60),
        "tuned-fading": (
            TunedNaiveBayes(half_life=50, monotone={"amount": "c"}, special_codes={"amount": [0]}),
            table,
            120,
        ),
        "tuned-few": (TunedNaiveBayes(), table, 15),
    }


def many_classes(n):
    classes = np.arange(n) % 200
    return [f"w{c} w{random.integers(999)}" for c in classes], classes.tolist()


def amounts(n):
    rows, labels = table(n)
    return rows, [round(ord(label) + random.normal(), 2) for label in labels]


def tagged(n):
    rows, labels = table(n)
    return rows, [
        [label, *["x"] * (flag == "yes")] for label, flag in zip(labels, rows["flag"], strict=True)
    ]


def counts(n):
    classes = np.arange(n) % 2
    return random.poisson(1 + 2 * np.eye(2, 4)[classes]).tolist(), classes.tolist()


def attributors():
    learners = ["ridge", "nb", "winnow", "bmr", "svm", "delta", "cosine", "c45"]
    features = [
        "words+bigrams+punctuation",
        "mfw",
        "cng",
        "fw",
        "sfl",
        "pos",
        "mfw+cng",
        "fw",
    ]
    return {
        f"attributor-{learner}": Attributor(features=used, learner=learner, passage_words=100)
        for learner, used in zip(learners, features, strict=True)
    }


def probabilities(model, rows):
    amount = isinstance(model, NaiveBayesRegressor)
    return (model.predict_distribution if amount else model.predict_proba)(rows).tolist()


def record(folder):
    answers = {}
    for name, (model, make, n) in models().items():
        model.fit(*make(n)).save(folder / f"{name}.deciban")
        rows, labels = make(6 if make is not many_classes else 2)
        answers[name] = {
            "rows": rows,
            "labels": labels,
            "predictions": model.predict(rows).tolist(),
            "probabilities": probabilities(model, rows),
        }
    authors = np.arange(9) % 3
    texts = [text(author, PROSE, 400) for author in authors]
    rows = [f"{text(author, PROSE, 20)} {text(0, PROSE, 12)}" for author in range(3)]
    for name, attributor in attributors().items():
        attributor.fit(texts, authors.tolist()).save(folder / f"{name}.deciban")
        answers[name] = {"rows": rows, "probabilities": attributor.predict_proba(rows).tolist()}
    lines = [f"{json.dumps(name)}: {json.dumps(found)}" for name, found in answers.items()]
    (folder / "recorded.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    record(Path(sys.argv[1]))
