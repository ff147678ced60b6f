import base64
import datetime as dt
import html
import json
import re
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from deciban import NaiveBayes, NaiveBayesRegressor, NaiveBayesTagger, TunedNaiveBayes, load
from deciban.families import Multinomial
from deciban.model.explanations import Evidence, Explanation
from deciban.report import write_report
from deciban.report.privacy import Shareable

pytestmark = pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")

KINDS = {"text": "text", "level": "category", "mail": "address", "salary": "number", "born": "date"}
TEXTBOOK = KINDS | {"text": Multinomial(ngrams=2), "salary": "uniform"}
MODELS = {
    "textbook": (lambda: NaiveBayes(columns=TEXTBOOK), "class"),
    "tuned": (lambda: TunedNaiveBayes(columns=KINDS), "class"),
    "tags": (lambda: NaiveBayesTagger(columns=KINDS), "tags"),
    "amount": (lambda: NaiveBayesRegressor(columns=KINDS), "amount"),
}


def contents(model, path, *data, **options):
    """All that a page holds, with its model unpacked and its numbers without their commas."""
    write_report(model, path, *data, **options)
    page = path.read_text("utf-8")
    before, packed, after = re.split(r'(?<=id="model">)([^<]*)', page)
    unpacked = json.loads(zlib.decompress(base64.b64decode(packed)))
    text = html.unescape(before + after).replace("<wbr>", "") + json.dumps(
        unpacked, ensure_ascii=False
    )
    return re.sub(r"(?<=\d),(?=\d{3})", "", text).lower()


def people(n, seed, secrets):
    """The first rows have the secrets: up to four rows each, and six times in each text."""
    random = np.random.default_rng(seed)
    kind = random.integers(2, size=n)

    def hints():
        """No column tells all, so that a tuned model has a use for each."""
        return kind ^ (random.random(n) < 0.2)

    words = np.array([["refund", "invoice", "please"], ["crash", "login", "please"]])
    rows = {
        "text": [" ".join(random.choice(words[k], 4)) for k in hints()],
        "level": [["north", "south"][k] for k in hints()],
        "mail": [f"{['sales', 'help'][k]}@example.org" for k in hints()],
        "salary": random.normal(40_000 + 9_000 * kind, 5_000).round(2).tolist(),
        "born": [
            dt.datetime(1980 + 3 * k, 1, 1) + dt.timedelta(int(random.integers(3000)))
            for k in hints().tolist()
        ],
    }
    amounts, planted, row = random.normal(500 + 300 * kind, 90), [], 0
    for at, (secret, n_rows) in enumerate(secrets):
        salary, amount = (1 + at % 2 * 99) * 1234.567 + 7.1 * at + seed, 4321.987 + 1.1 * at + seed
        born = dt.datetime(1950 + at, 7, 23, 11, 47, 13)
        for _ in range(n_rows):
            rows["text"][row] += f" {secret}t" * 6
            rows["level"][row], rows["mail"][row] = f"{secret}l", f"{secret}m@example.org"
            rows["salary"][row], rows["born"][row], amounts[row] = salary, born, amount
            # A wrong label makes the row an example.
            kind[row], row = 1 - kind[row], row + 1
        planted += [secret, f"{salary:.3f}"[:6], f"{amount:.3f}"[:6], f"{born:%Y-%m-%d}"]
        planted.append(str(int(born.replace(tzinfo=dt.UTC).timestamp())))
    tags = [[["billing", "bug"][k], "open", "new", "web", "mail"] for k in kind]
    return (
        rows,
        {"class": np.array(["billing", "bug"])[kind], "tags": tags, "amount": amounts},
        planted,
    )


SECRETS = st.lists(
    st.tuples(
        st.text("bcdfghjkqvwxzжщ", min_size=8, max_size=12).map("qz{}".format), st.integers(1, 4)
    ),
    min_size=4,
    max_size=6,
    unique_by=lambda secret: secret[0][:5],
)


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=3, phases=[Phase.generate])
@given(secrets=SECRETS, weight=st.sampled_from([None, 9.0, 9.5]), seed=st.integers(0, 9))
def test_nothing_of_a_few_rows_is_on_the_page(name, secrets, weight, seed, tmp_path):
    make, target = MODELS[name]
    X, y, planted = people(160, seed, secrets[::2])
    new, labels, more = people(80, seed + 10, secrets[1::2])
    weights = weight and [weight] * 12 + [1.0] * 148
    model = make().fit(X, y[target], sample_weight=weights)
    page = contents(model, tmp_path / "page.html", new, labels[target])
    assert [x for x in planted + more if re.search(rf"(?<![\d.]){re.escape(x)}", page)] == []
    runs = {x[at : at + 3] for x, _ in secrets for at in range(len(x) - 2)}
    common = {run for run in runs if sum(run in text for text in X["text"]) >= 5}
    assert [run for run in runs - common if f'"{run}"' in page] == []
    whole = contents(model, tmp_path / "page.html", new, labels[target], everything=True)
    assert planted[0] in whole and "take care whom" in whole and "take care" not in page
    assert [x in page for x in ("refund", "north")] == [x in whole for x in ("refund", "north")]


def test_five_rows_are_enough_and_forgetting_one_is_not(tmp_path):
    rows = {"t": ["a plain text"] * 10 + ["margaret wrote"] * 4}
    model = NaiveBayes(columns="text").fit(rows, list("AB") * 7)
    assert "margaret" not in contents(model, tmp_path / "page.html")
    model.partial_fit({"t": ["margaret again"]}, ["A"]).save(tmp_path / "m.deciban")
    assert "margaret" in contents(load(tmp_path / "m.deciban"), tmp_path / "page.html")
    model.forget({"t": ["margaret again"]}, ["A"])
    assert "margaret" not in contents(model, tmp_path / "page.html")


def test_what_is_rare_but_made_of_common_parts_is_masked(tmp_path):
    texts = ["john wrote 4111 to acme", "smith paid 1234 by com", "张三 很好", "伟大 很差"]
    texts = [f"{text} {tail}" for tail in "abcdefghij" for text in texts]
    rare = "john.smith@acme.com paid 4111 1234 张伟 很好"
    model = NaiveBayes(columns="text", ngrams=2).fit({"t": [*texts, rare]}, [*"ABAB" * 10, "A"])
    why = Shareable(model.model_).explanation(model.explain(rare))
    shown = "".join(piece for piece, _ in why.texts["t"])
    assert shown.replace("▒▒▒", "_") == "_._@_._ paid _ _ __ 很好"
    page = contents(model, tmp_path / "page.html")
    assert "john wrote" in page and "4111 1234" not in page and "张 伟" not in page


def test_a_pair_that_counts_only_in_rows_with_gaps_is_masked_too():
    a, b, c = np.random.default_rng(0).integers(2, size=(3, 400))
    rows = {"a": np.take(["p", "q"], a), "b": np.take(["r", "s"], b), "c": c + 0.5}
    model = TunedNaiveBayes().fit(rows, a ^ b).model_
    is_pair = [len(view.columns) > 1 for view in model.recipe.views]
    views = model.weights.views.copy()
    views[0][:, is_pair] = 0.0
    model = replace(model, weights=replace(model.weights, views=views))
    why = Explanation(0, 1, 0.0, (Evidence("a × b", ("p", "Ann Lee"), 1.0),), 1.0, 0.5)
    assert Shareable(model).explanation(why).evidence[0].value == ("p", "▒▒▒")


@pytest.mark.parametrize(
    ("note", "shown"),
    [
        (
            "In 'plan', 'Ann Lee' is new, and 'pro' isn't.",
            "In 'plan', ▒▒▒ is new, and 'pro' isn't.",
        ),
        ('Cells such as "O\'Neil" in 1,234 rows', "Cells such as ▒▒▒ in 1,234 rows"),
        ("from 87,654.3 to 123456 in 2024", "from 87,700 to 123,000 in 2024"),
        ("at 2024-06-01 12:33:10.", "at 2024-06-01."),
    ],
)
def test_a_note_quotes_no_rare_cell(note, shown):
    model = NaiveBayes().fit({"plan": ["pro", "free"] * 5}, list("AB") * 5)
    assert Shareable(model.model_).sentence(note) == shown


def test_a_file_that_did_not_count_rows_shows_only_what_is_surely_common(tmp_path):
    saved = (Path(__file__).parents[1] / "store/formats").glob("[12]/*.deciban")
    models = [load(path) for path in sorted(saved) if "attributor" not in path.name]
    of_texts = [model for model in models if "text" in model.kinds_.values()]
    assert of_texts
    for model in of_texts:
        assert any("earlier release" in x for x in write_report(model, tmp_path / "page.html"))


def test_a_text_of_common_words_scores_as_in_the_whole_model():
    random = np.random.default_rng(0)
    common = [f"{a}{b}ing" for a in ("walk", "re", "o") for b in "abcdefghijklmnopqrst"]
    y = random.integers(2, size=500)

    def text(label):
        return " ".join(random.choice(common[20 * label :][:40], 5)) + random.choice([".", "!"])

    rare = ["".join(random.choice(list("abcdefg"), 7)) for _ in y]
    model = TunedNaiveBayes(columns="text").fit(
        {"t": [f"{x} {text(c)}" for x, c in zip(rare, y, strict=True)]}, y
    )
    shown, scorer, rows = Shareable(model.model_), model._scorer, [{"t": text(c)} for c in y[:100]]
    assert any(form.within for form in scorer.forms) and set(rare).isdisjoint(shown.words("t"))
    exact, found = [scorer.probabilities_one(row)[0] for row in rows], {}
    for joins in (True, False):
        own = replace(scorer, forms=tuple(shown.form(form, joins) for form in scorer.forms))
        found[joins] = [own.probabilities_one(row)[0] for row in rows]
    assert found[True] == pytest.approx(exact, abs=1e-9) != found[False]
