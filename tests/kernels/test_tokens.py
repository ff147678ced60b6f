import sys

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban.kernels.tokens import split, words_of

MODES = ["words", "punctuation", "characters"]
AWKWARD = (
    "aAbB_9 \t\n.'é\u0301İıΣςßẞȺ東京かナ한😀\u00a0\u2028\x00\x1f" + "\xad\u200d\ufe0fﬁＡｶﾞ™เกัำ่์ក្ကး်"
)
texts = st.lists(st.none() | st.text(AWKWARD, max_size=30) | st.text(max_size=20), max_size=8)


def spelled(array, mode, version=2):
    found = split(array, mode, version)
    words = [found.words[i] for i in found.ids]
    return found.words, [words[a:b] for a, b in zip(found.starts, found.starts[1:], strict=False)]


@pytest.mark.parametrize(
    ("text", "mode", "tokens"),
    [
        ("It's 3.5_x", "words", ["it", "s", "3", "5_x"]),
        ("Cafe\u0301 CAFÉ", "words", ["café", "café"]),
        ("a\u0300", "words", ["à"]),
        ("ΟΔΟΣ İx", "words", ["οδοσ", "ix"]),
        ("東京へgo", "words", ["東", "京", "へ", "go"]),
        ("हिन्दी भाषा", "words", ["हिन्दी", "भाषा"]),
        ("a?!\u00a0b", "punctuation", ["a", "?", "!", "b"]),
        ("A \n b", "characters", ["a", " ", "b"]),
    ],
)
@pytest.mark.parametrize("version", [1, 2])
def test_tokens_follow_the_rule(text, mode, tokens, version, both):
    assert words_of(text, mode, version) == tokens
    for _, found in both(lambda: spelled(pa.array([text], pa.large_string()), mode, version)):
        assert found == [tokens]


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [
        ("vi\xada\u200dg\u200br\u2060a", "vi \xad a \u200d g \u200b r \u2060 a", "viagra"),
        ("جمـــيل", "جمـــيل", "جميل"),
        ("Ofﬁce ＯＦＦＩＣＥ 𝐨𝐟𝐟", "ofﬁce ｏｆｆｉｃｅ 𝐨𝐟𝐟", "office office off"),
        ("❤\ufe0f 葛\U000e0100", "❤ \ufe0f 葛 \U000e0100", "❤ 葛"),
        ("e\u200d\u0301 ｶﾞ", "e \u200d \u0301 ｶ ﾞ", "é ガ"),
        ("Acme™ don´t 1 ½ ㅋㅠ", "acme ™ don ´ t 1 ½ ㅋㅠ", "acme ™ don ´ t 1 ½ ㅋㅠ"),
        ("วันนี้อร่อยok๑๒", "วันนี้อร่อยok๑๒", "วัน นี้ อ ร่ อ ย ok๑๒"),
        ("ແຊບຫຼາຍ", "ແຊບຫຼາຍ", "ແຊ ບ ຫຼາ ຍ"),
        ("ឆ្ងាញ់ណាស់។", "ឆ្ងាញ់ណាស់ ។", "ឆ្ងាញ់ ណាស់ ។"),
        ("အရမ်းကောင်းတယ်", "အရမ်းကောင်းတယ်", "အ ရမ်း ကောင်း တယ်"),
    ],
)
def test_where_the_versions_differ(text, first, second, both):
    array = pa.array([text], pa.large_string())
    for found in both(lambda: [spelled(array, "punctuation", n)[1][0] for n in (1, 2)]):
        assert found == [first.split(" "), second.split(" ")]


@given(st.text(AWKWARD, max_size=30) | st.text(max_size=20))
def test_words_and_characters_cover_the_same_text(text):
    characters = "".join(words_of(text, "characters", 2)).replace(" ", "")
    assert "".join(words_of(text, "punctuation", 2)) == characters


@given(texts, st.sampled_from(MODES), st.integers(0, 2), st.integers(1, 2))
def test_the_kernel_equals_its_twin(both, cells, mode, skipped, version):
    array = pa.array(cells, pa.large_string())[skipped:]
    plain, compiled = both(lambda: spelled(array, mode, version))
    assert plain == compiled


def test_every_code_point_is_cut_alike(both):
    points = [chr(p) for p in range(sys.maxunicode + 1) if not 0xD800 <= p < 0xE000]
    used = points[:0x20000:1] + points[0x20000::97]
    array = pa.array(
        ["x".join(used[i : i + 500]) for i in range(0, len(used), 500)], "large_string"
    )
    plain, compiled = both(lambda: spelled(array, "punctuation"))
    assert plain == compiled


def test_long_words_that_share_a_start_stay_apart_as_the_table_grows(both):
    words = [f"{'w' * (i % 23)}{i}" for i in range(30_000)]
    array = pa.array([" ".join(words), " ".join(reversed(words))], pa.large_string())
    for vocabulary, found in both(lambda: spelled(array, "words")):
        assert vocabulary == words
        assert found == [words, words[::-1]]
