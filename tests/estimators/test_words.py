"""Words are found however they are written, and an older model keeps its own tokeniser."""

import pytest

from deciban import DecibanError, NaiveBayes, TunedNaiveBayes, load
from deciban.families import Multinomial

pytestmark = pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")

# Two good reviews, two bad ones, and "delicious today". All but the Thai are model-written.
REVIEWS = {
    "thai": "อาหารอร่อยมากบริการดี ร้านนี้อร่อยจริง บริการช้ามากอาหารแย่ ร้านนี้แย่จริง วันนี้อร่อย",
    "lao": "ອາຫານແຊບຫຼາຍ ຮ້ານນີ້ແຊບແທ້ ອາຫານຊ້າຫຼາຍ ຮ້ານນີ້ຊ້າແທ້ ມື້ນີ້ແຊບ",
    "khmer": "ម្ហូបឆ្ងាញ់ណាស់ ហាងនេះឆ្ងាញ់មែន ម្ហូបអាក្រក់ណាស់ ហាងនេះអាក្រក់មែន ថ្ងៃនេះឆ្ងាញ់",
    "burmese": "အစားအစာကောင်းတယ် ဒီဆိုင်ကောင်းတယ် အစားအစာဆိုးတယ် ဒီဆိုင်ဆိုးတယ် ဒီနေ့ကောင်းတယ်",
}
ROWS, LABELS = {"t": ["office software جميل ❤", "a soft day"]}, ["a", "b"]


@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
@pytest.mark.parametrize("language", REVIEWS)
def test_scripts_without_spaces(estimator, language):
    *texts, query = REVIEWS[language].split()
    model = estimator().fit({"t": texts}, ["good", "good", "bad", "bad"])
    assert model.kinds_ == {"t": "text"}
    assert model.predict_proba({"t": [query]})[0, 1] > 0.6
    assert model.predict_proba_one({"t": query})["good"] > 0.6
    assert "".join(piece for piece, _ in model.explain({"t": query}).texts["t"]) == query


@pytest.mark.parametrize(
    ("written", "word"),
    [
        ("soft\xadware", "software"),
        ("soft\u200dware", "software"),
        ("جمـــيل", "جميل"),
        ("ofﬁce", "office"),
        ("ＯＦＦＩＣＥ", "office"),
        ("❤\ufe0f", "❤"),
    ],
)
def test_a_known_word_is_not_hidden(written, word):
    model = NaiveBayes(columns=Multinomial(punctuation=True)).fit(ROWS, LABELS)
    # It is 2 of the 4 + 7 smoothed words in one class, and 1 of 3 + 7 in the other.
    assert model.predict_proba({"t": [written]})[0, 0] == pytest.approx(20 / 31)
    assert model.predict_proba_one({"t": written})["a"] == pytest.approx(20 / 31)
    assert [item.value for item in model.explain({"t": written}).evidence] == [word]


def test_stop_words_are_read_as_texts_are():
    model = NaiveBayes(columns=Multinomial(stop_words=["ofﬁce"])).fit(ROWS, LABELS)
    assert model.predict_proba({"t": ["office"]})[0, 0] == 0.5


def older(estimator, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("deciban.tables.kinds.text.LATEST", 1)
        return estimator(columns="text").fit(ROWS, LABELS)


@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
def test_an_older_model_keeps_its_tokeniser(estimator, monkeypatch, tmp_path):
    model = older(estimator, monkeypatch).partial_fit({"t": ["ﬁne"]}, ["a"])
    model.merge(model.blank().partial_fit({"t": ["ﬂy"]}, ["b"])).save(tmp_path / "m.deciban")
    evidence = load(tmp_path / "m.deciban").explain({"t": "ﬁne fine ﬂy"}).evidence
    notes = {item.value: item.note for item in evidence if item.column == "t"}
    assert notes == {"ﬁne": "", "fine": "unknown", "ﬂy": ""}


@pytest.mark.parametrize("estimator", [NaiveBayes, TunedNaiveBayes])
def test_two_tokenisers_are_not_merged(estimator, monkeypatch):
    with pytest.raises(DecibanError, match="'t' is cut into words by tokeniser 1 in one"):
        older(estimator, monkeypatch).merge(estimator(columns="text").fit(ROWS, LABELS))
