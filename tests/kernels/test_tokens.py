import sys

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban.kernels.tokens import split, words_of

MODES = ["words", "punctuation", "characters"]
AWKWARD = "aAbB_9 \t\n.'é\u0301İıΣςßẞȺ東京かナ한😀\u00a0\u2028\x00\x1f"
texts = st.lists(st.none() | st.text(AWKWARD, max_size=30) | st.text(max_size=20), max_size=8)


def spelled(array, mode):
    found = split(array, mode)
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
def test_tokens_follow_the_rule(text, mode, tokens, both):
    assert words_of(text, mode) == tokens
    for _, found in both(lambda: spelled(pa.array([text], pa.large_string()), mode)):
        assert found == [tokens]


@given(texts, st.sampled_from(MODES), st.integers(0, 2))
def test_the_kernel_equals_its_twin(both, cells, mode, skipped):
    array = pa.array(cells, pa.large_string())[skipped:]
    plain, compiled = both(lambda: spelled(array, mode))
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
