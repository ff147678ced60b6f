import random
import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from deciban.kernels.arrays import from_strings
from deciban.kernels.tokens import folded, normalised, split, token_finder, tokens_of

MODES = ["words", "punctuation", "characters"]
AWKWARD = (
    "aAbB_9 \t\n.'é\u0301İıΣςßẞȺ東京かナ한😀\u00a0\u2028\x00\x1f" + "\xad\u200d\ufe0fﬁＡｶﾞ™เกัำ่์ក្ကး်"
)
texts = st.lists(st.none() | st.text(AWKWARD, max_size=30) | st.text(max_size=20), max_size=8)


def words_of(text, mode, version):
    return tokens_of(text, mode, version).words


def spelled(array, mode, version=2):
    found = split(array, mode, version)
    words = [found.words[i] for i in found.ids]
    return found.words, [words[a:b] for a, b in zip(found.starts, found.starts[1:], strict=False)]


def oracle(text, mode, version):
    text = pc.utf8_lower(normalised(text or "", version)).as_py()
    if mode == "characters":
        return list(regex.sub(r"\p{White_Space}+", " ", text))
    return token_finder(mode, version).findall(text)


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
def test_tokens_follow_the_rule(text, mode, tokens, version):
    assert words_of(text, mode, version) == tokens
    _, found = spelled(pa.array([text], pa.large_string()), mode, version)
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
def test_where_the_versions_differ(text, first, second):
    array = pa.array([text], pa.large_string())
    found = [spelled(array, "punctuation", version)[1][0] for version in (1, 2)]
    assert found == [first.split(" "), second.split(" ")]


@given(st.text(AWKWARD, max_size=30) | st.text(max_size=20))
def test_words_and_characters_cover_the_same_text(text):
    characters = "".join(words_of(text, "characters", 2)).replace(" ", "")
    assert "".join(words_of(text, "punctuation", 2)) == characters


@given(texts, st.sampled_from(MODES), st.integers(0, 2), st.integers(1, 2))
def test_a_batch_and_one_text_are_cut_as_the_pattern_says(cells, mode, skipped, version):
    expected = [oracle(text, mode, version) for text in cells[skipped:]]
    vocabulary, found = spelled(pa.array(cells, pa.large_string())[skipped:], mode, version)
    assert found == expected == [words_of(text or "", mode, version) for text in cells[skipped:]]
    assert vocabulary == list(dict.fromkeys(word for words in expected for word in words))


@pytest.mark.parametrize("mode", ["words", "punctuation"])
def test_every_code_point_is_cut_as_the_pattern_says(mode):
    points = [chr(p) for p in range(sys.maxunicode + 1) if not 0xD800 <= p < 0xE000]
    used = points[:0x20000] + points[0x20000::97]
    cells = ["x".join(used[i : i + 50]) for i in range(0, len(used), 50)]
    assert spelled(pa.array(cells, "large_string"), mode)[1] == [oracle(t, mode, 2) for t in cells]
    assert [folded(t, 1) for t in cells] == pc.utf8_lower(
        [normalised(t, 1) for t in cells]
    ).tolist()


@given(texts)
def test_strings_become_an_arrow_array(cells):
    assert from_strings([*cells, "\ud800"]).to_pylist() == [*cells, "?"]


def test_bytes_that_lie_under_a_null_are_no_tokens():
    _, *buffers = pa.array(["a", "b", "c"]).buffers()
    array = pa.Array.from_buffers(pa.string(), 3, [pa.py_buffer(bytes([0b101])), *buffers])
    assert spelled(array[1:], "words")[1] == [[], ["c"]]


def test_a_text_that_preparing_lengthens_fits():
    assert spelled(pa.array(["ﷺ" * 900]), "characters")[1] == [oracle("ﷺ" * 900, "characters", 2)]


@pytest.mark.parametrize("mode", MODES)
def test_fuzz_of_bytes_that_need_not_be_utf8(mode):
    """AddressSanitizer watches this in CI. Damage in one text must not reach its neighbours."""
    rng = random.Random(0)
    pieces = [c.encode() for c in AWKWARD + "ﷺ"] + [bytes([b]) for b in range(0x80, 0x100, 5)]
    for _ in range(1500):
        cells = [b"".join(rng.choices(pieces, k=rng.choice([0, 1, 2, 9, 200]))) for _ in range(3)]
        cells[1] = "".join(rng.choices(AWKWARD, k=rng.randrange(9))).encode()
        # numpy allocates exactly these bytes, so that a read past them is seen.
        data = np.frombuffer(b"".join(cells), np.uint8).copy()
        buffers = [None, pa.py_buffer(np.cumsum([0, *map(len, cells)])), pa.py_buffer(data)]
        _, found = spelled(pa.Array.from_buffers(pa.large_string(), 3, buffers), mode)
        assert found[1] == oracle(cells[1].decode(), mode, 2)


def test_long_words_that_share_a_start_stay_apart_as_the_table_grows():
    words = [f"{'w' * (i % 23)}{i}" for i in range(30_000)]
    array = pa.array([" ".join(words), " ".join(reversed(words))], pa.large_string())
    vocabulary, found = spelled(array, "words")
    assert vocabulary == words
    assert found == [words, words[::-1]]
