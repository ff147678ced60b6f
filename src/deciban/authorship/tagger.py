"""Brill's part-of-speech tagger, with the lexicon and rules that textblob carries.

textblob's own tagger stops after the lexicon and suffixes. Brill's contextual rules are applied
here, each to the whole corpus at once, because a loop over the tokens of a novel is far too slow.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from deciban.errors import require
from deciban.kernels.arrays import Flags, Ints

# The Penn Treebank's 36 word classes, then marks that end a sentence and marks that do not.
TAGS = (  # noqa: SIM905
    "CC CD DT EX FW IN JJ JJR JJS LS MD NN NNS NNP NNPS PDT POS PRP PRP$ RB RBR RBS RP SYM TO UH "
    "VB VBD VBG VBN VBP VBZ WDT WP WP$ WRB . ,"
).split()
_EDGE = "STAART"
_TAG_IDS = {name: i for i, name in enumerate([*TAGS, _EDGE])}
_MARK_TAGS = {":": ",", "(": ",", ")": ",", '"': ",", "``": ",", "''": ",", "$": "SYM", "#": "SYM"}
_REACH = 3

# Apostrophes are gone by now, so "don't" arrives as "don" and "t".
_CLITICS = {"t": "n't", "s": "'s", "d": "'d", "m": "'m", "ll": "'ll", "re": "'re", "ve": "'ve"}
_NEGATED = (  # noqa: SIM905
    "do does did is are was were has have had could would should must might need"
).split()
_SPELLINGS = _CLITICS | {verb + "n": verb for verb in _NEGATED}

# For each argument of a rule: whether it is a word or a tag, and the offsets where it may stand.
_CONDITIONS = {
    "CURWD": [("word", [0])],
    "PREVWD": [("word", [-1])],
    "NEXTWD": [("word", [1])],
    "PREV1OR2WD": [("word", [-1, -2])],
    "PREVTAG": [("tag", [-1])],
    "NEXTTAG": [("tag", [1])],
    "PREV2TAG": [("tag", [-2])],
    "NEXT2TAG": [("tag", [2])],
    "PREV1OR2TAG": [("tag", [-1, -2])],
    "NEXT1OR2TAG": [("tag", [1, 2])],
    "PREV1OR2OR3TAG": [("tag", [-1, -2, -3])],
    "SURROUNDTAG": [("tag", [-1]), ("tag", [1])],
    "PREVBIGRAM": [("tag", [-2]), ("tag", [-1])],
    "NEXTBIGRAM": [("tag", [1]), ("tag", [2])],
    "LBIGRAM": [("word", [-1]), ("word", [0])],
    "RBIGRAM": [("word", [0]), ("word", [1])],
    "WDAND2AFT": [("word", [0]), ("word", [2])],
    "WDPREVTAG": [("tag", [-1]), ("word", [0])],
    "WDNEXTTAG": [("word", [0]), ("tag", [1])],
    "WDAND2TAGBFR": [("tag", [-2]), ("word", [0])],
    "WDAND2TAGAFT": [("word", [0]), ("tag", [2])],
}


def tag(words: Sequence[str], ids: Ints, edges: Ints) -> Ints:
    """Each token's index in TAGS. The words have their case, and texts begin at `edges`."""
    english = require("textblob.en", "authors")
    known = set(english.lexicon.keys())
    spellings = [_SPELLINGS.get(word.lower(), word) for word in words]
    spellings = [w.lower() if w not in known and w.lower() in known else w for w in spellings]
    guesses = english.parser.find_tags(spellings)
    first_tags = np.array([_tag_id(*guess) for guess in guesses] + [_TAG_IDS[_EDGE]], np.int8)

    # Rules see no further than their own sentence, so sentences are set apart by padding.
    sentence_starts = np.flatnonzero(first_tags[ids] == _TAG_IDS["."]) + 1
    gaps = np.repeat(np.union1d(edges, sentence_starts), _REACH)
    padded = np.insert(ids, gaps, len(words))
    tags = first_tags[padded]
    word_ids = {word: i for i, word in enumerate(dict.fromkeys([*spellings, _EDGE]))}
    tokens = np.array([word_ids[word] for word in [*spellings, _EDGE]], np.int32)[padded]
    is_token: Flags = padded != len(words)
    _apply(english.lexicon.context, tags, tokens, word_ids, is_token)
    return tags[is_token]


def _tag_id(word: str, guess: str) -> int:
    name = guess.split("|")[0]
    name = _MARK_TAGS.get(name, name)
    if name not in (".", ",") and not any(character.isalnum() for character in word):
        name = "SYM"
    return _TAG_IDS.get(name, _TAG_IDS["NN"])


def _apply(
    rules: Iterable[list[str]], tags: Ints, tokens: Ints, word_ids: dict[str, int], is_token: Flags
) -> None:
    for old, new, condition, *arguments in (rule for rule in rules if len(rule) > 3):
        if condition not in _CONDITIONS or new not in _TAG_IDS:
            continue
        at = np.flatnonzero(is_token if old == "*" else tags == _TAG_IDS.get(old, -1))
        for (kind, offsets), argument in zip(_CONDITIONS[condition], arguments, strict=False):
            seen, names = (tags, _TAG_IDS) if kind == "tag" else (tokens, word_ids)
            at = at[np.any([seen[at + k] == names.get(argument, -1) for k in offsets], axis=0)]
        tags[at] = _TAG_IDS[new]
