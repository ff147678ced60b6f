"""Text is cut, folded and summed on every engine as it is in the library."""

import unicodedata
from functools import cache

import numpy as np
import pytest

from deciban import NaiveBayes, TunedNaiveBayes
from deciban.families import Bernoulli, Complement, Multinomial

PHRASES = [
    "Don't say \"never\"; it's a back\\slash -- ${env:HOME} 100% {x} `tick`",
    "Ο ΟΔΟΣ οδος Σοφία ΆΛΦΑ",
    "İstanbul ISPARTA ıslak Straße STRAẞE ǅungla",
    "Съешь ЕЩЁ этих булок, Йошкар-Ола",
    "東京タワーがすごい！ガギグ ﾃｽﾄ 𠮷野家",
    "한국어 문장입니다",
    "हिन्दी भाषा में வணக்கம் சொல்",
    "مَرْحَبًا بالعالم ١٢٣ שָׁלוֹם",
    "Việt Nam CAFÉ naïve snake_case x² ½ Ⅷ a≠b",
    "👍🏽 🇳🇴 ❤️ 𐐀𐐨 tab\there\nnew\r\nline\xa0nbsp\u3000wide\x1b[0m\x1c\u200bzero",
    "วันนี้อร่อยมาก น้ำดื่ม ອາຫານແຊບຫຼາຍ ម្ហូបឆ្ងាញ់ណាស់។ အရမ်းကောင်းတယ်",
    "soft\xadware software ofﬁce ＯＦＦＩＣＥ جمـــيل 𝐛𝐨𝐥𝐝 ｶﾞｲﾄﾞ Acme™ don´t wait… 👨\u200d👩",
    "none null NaN __dcb_1 __dcb_item",
]
WORDS = [word for phrase in PHRASES for word in phrase.split(" ")]


def sentences(n_rows, seed):
    rng = np.random.default_rng(seed)
    tastes = np.random.default_rng(0).dirichlet(np.full(len(WORDS), 2.0), 3)
    labels = np.arange(n_rows) % 3
    starts = [rng.choice(len(WORDS), rng.integers(1, 4), p=tastes[label]) for label in labels]
    # Words come in runs, so that the same n-grams recur.
    return [" ".join(w for at in row for w in WORDS[at : at + 2]) for row in starts], labels


def unseen_texts():
    texts, _ = sentences(60, seed=1)
    cases = [*PHRASES, *map(str.upper, PHRASES), *map(str.lower, PHRASES)]
    cases = [unicodedata.normalize("NFC", case) for case in cases]
    return [*texts, *cases, None, "", " ", "...", "unheard of", "ŽŽ café 0", "x" * 20_000, "\u200b"]


@cache
def fitted(family):
    texts, labels = sentences(600, seed=0)
    if family == "tuned":
        return TunedNaiveBayes(columns="text", n_jobs=1).fit({"note": texts}, labels)
    return NaiveBayes(columns=family).fit({"note": texts}, labels)


FAMILIES = {
    "tuned": "tuned",
    "words": Multinomial(),
    "trigrams": Multinomial(ngrams=3, punctuation=True, stop_words=["a", "ΟΔΟΣ"], min_count=8),
    "characters": Complement(characters=True, ngrams=(2, 3), binary=True),
    "presence": Bernoulli(),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_text_in_many_scripts(text_engine, name):
    probabilities = text_engine.agrees(fitted(FAMILIES[name]), {"note": unseen_texts()})
    assert len(np.unique(probabilities[:, 0].round(4))) > 20


def test_a_worked_example(text_engine):
    model = NaiveBayes(columns="text").fit({"note": ["a a a b", "a b b b"]}, ["A", "B"])
    assert text_engine.agrees(model, {"note": ["A, a; b c"]})[0] == pytest.approx([2 / 3, 1 / 3])


def test_decomposed_text(text_engine):
    texts = [unicodedata.normalize("NFD", text) for text in PHRASES if "İ" not in text]
    text_engine.agrees(fitted("tuned"), {"note": texts})
    known = ["tiếng việt", "한국어 각", "हिन्दी भाषा"]
    model = NaiveBayes(columns=FAMILIES["characters"]).fit({"note": known}, [0, 1, 2])
    text_engine.agrees(model, {"note": [unicodedata.normalize("NFD", text) for text in known]})


def test_no_row_has_a_token(text_engine):
    model = fitted(FAMILIES["trigrams"])
    text_engine.agrees(model, {"note": ["", None, " ", "a"]})


def test_a_model_that_knows_no_bigram(text_engine):
    model = NaiveBayes(columns="text", ngrams=2).fit({"note": ["a", "b"]}, ["A", "B"])
    assert text_engine.agrees(model, {"note": ["a a", ""]})[:, 0] == pytest.approx([0.8, 0.5])


def test_unsmoothed_words_rule_classes_out(text_engine):
    rows = {"a": ["x y", "x", "z y", "z"], "b": ["p", "p q", "q", "r"]}
    columns = {"a": Bernoulli(alpha=0), "b": Multinomial(alpha=0)}
    model = NaiveBayes(columns=columns).fit(rows, list("AABB"))
    rows = {"a": ["x", "y", "z", "x z", None, None], "b": ["q", "q", "q", "q", "p", "p r"]}
    assert text_engine.agrees(model, rows)[:, 0] == pytest.approx([1, 0.5, 0, 0.5, 1, 0.5])


def test_a_long_text_and_a_large_vocabulary(text_engine):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in rng.integers(0, 9000, 5000)) for _ in range(3)]
    model = NaiveBayes(columns="text", ngrams=2, alpha=5000).fit({"note": texts[:2]}, ["A", "B"])
    probabilities = text_engine.agrees(model, {"note": texts})
    assert 0.5 < probabilities[0, 0] < 0.999


def test_every_capital_is_lower_cased(text_engine):
    # Up to the Unicode of this Python, which the C library behind onnxruntime also knows.
    capitals = [c for c in map(chr, range(0x20000)) if c.lower() != c and c != "İ"]
    capitals = [c for c in capitals if unicodedata.is_normalized("NFC", c)]
    family = Multinomial(punctuation=True)
    model = NaiveBayes(columns=family).fit({"note": [" ".join(capitals).lower(), "0"]}, [1, 2])
    probabilities = text_engine.agrees(model, {"note": capitals})
    assert (probabilities[:, 0] != 0.5).all()


@pytest.mark.parametrize("punctuation", [False, True])
def test_characters_from_all_of_unicode(text_engine, punctuation):
    rng = np.random.default_rng(0)
    points = [*range(1, 128), *rng.integers(128, 0xD800, 900), *rng.integers(0xE000, 0x20000, 500)]
    # PostgreSQL cannot hold a NUL. Capitals and marks of a later Unicode are a stated limit.
    points += [0] * (text_engine.dialect != "postgresql")
    known = [c for c in map(chr, points) if unicodedata.category(c) != "Cn"]
    texts = [unicodedata.normalize("NFC", f"é{c}b {c}") for c in known]
    family = Multinomial(punctuation=punctuation, ngrams=2)
    model = NaiveBayes(columns=family).fit({"note": texts}, rng.integers(0, 2, len(texts)))
    assert text_engine.agrees(model, {"note": texts}).std() > 0.1


def test_every_compatibility_form_is_read_alike(text_engine):
    odd = [c for c in map(chr, range(0x20000)) if not unicodedata.is_normalized("NFKC", c)]
    # An engine without a normaliser is given NFC, and marks that it would reorder are a limit.
    odd = [c for c in odd if unicodedata.is_normalized("NFC", c)]
    texts = [
        "0".join(odd[at : at + 4]) + " " + " ".join(odd[at : at + 4])
        for at in range(0, len(odd), 4)
    ]
    family = Multinomial(punctuation=True)
    model = NaiveBayes(columns=family, alpha=20).fit({"note": texts}, np.arange(len(texts)) % 2)
    assert text_engine.agrees(model, {"note": texts}).std() > 0.02


def test_a_model_of_the_first_tokeniser(text_engine, monkeypatch):
    monkeypatch.setattr("deciban.tables.kinds.text.LATEST", 1)
    model = fitted.__wrapped__(FAMILIES["trigrams"])
    assert model.model_.schema["note"].tokeniser == 1
    text_engine.agrees(model, {"note": unseen_texts()})
