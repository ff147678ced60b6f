import pytest

from deciban import NaiveBayes, TunedNaiveBayes

FORMS = [
    "https://example.org/{word}/{n}",
    "www.example.org/item?topic={word}&id={n}",
    "example.org/latest%20{word}{n}",
    "/srv/files/{word}_{n}.pdf",
    r"C:\Users\Public\My Documents\{word}\{n}.docx",
    "files/{word}/{n}.txt",
    "{word}{n}@example.org",
    "user{n}@{word}.example.org",
    "Desk {n} <{word}@example.org>",
]


@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
@pytest.mark.parametrize("form", FORMS)
def test_an_address_gives_evidence_by_its_parts(estimator, form):
    words = ["news", "offer"] * 600
    cells = [form.format(word=word, n=n) for n, word in enumerate(words)]
    model = estimator().fit({"x": cells[:1000]}, words[:1000])
    assert model.kinds_ == {"x": "address"}
    assert model.predict({"x": cells[1000:]}).tolist() == words[1000:]
    assert model.predict_proba_one({"x": cells[-1]})["offer"] > 0.9


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["example.org", "example.com"] * 30, "category"),
        ([f"Europe/City{n % 40}" for n in range(200)], "category"),
        ([f"https://example.org/{n} is worth a look" for n in range(60)], "text"),
        ([f"1.{n}.3" for n in range(100, 160)], "ignore"),
    ],
)
def test_what_is_no_address(typed, cells, kind):
    assert typed({"x": cells}).kinds == {"x": kind}
