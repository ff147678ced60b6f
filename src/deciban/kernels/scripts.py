"""What version 2 of the tokeniser knows of Unicode, in the syntax of the regex module."""

#: Soft hyphens, joiners, marks of direction and variation selectors; and Arabic's tatweel.
INVISIBLE = r"\p{Default_Ignorable_Code_Point}\u0640"

#: Those that NFKC changes, but for Korean's lone letters, which it would join into syllables.
COMPATIBLE = r"[\p{NFKC_QC=N}--[\u3131-\u318e\uffa0-\uffdc]]"

#: The letters and marks of Thai, Lao, Burmese and Khmer, which put no spaces between words.
UNSPACED = r"[[\u0e01-\u0edf\u1000-\u109f\u1780-\u17dd]&&[\p{L}\p{M}]]"

# Vowels that are written before their consonant, and whatever is written after or around it.
_LEADING = r"\u0e40-\u0e44\u0ec0-\u0ec4"
_TRAILING = rf"[{UNSPACED}&&[\p{{M}}\u0e30\u0e32\u0e45\u0eb0\u0eb2\u0ebd]]"

#: The classes that `CLUSTER` is filled in with.
CLUSTER_CLASSES = {
    "any": UNSPACED,
    "leading": _LEADING,
    "base": f"[{UNSPACED}--[{_LEADING}{_TRAILING}]]",
    "trailing": _TRAILING,
    # Vowels that need a final consonant, and the marks that stack one below another.
    "taking": r"\u0e31\u0eb1\u0ebb\u1039\u17d2",
    "tone": r"\u0e48-\u0e4b\u0ec8-\u0ecb\u1037",
    # Marks that silence a consonant or its vowel, so that it ends a syllable.
    "closing": r"\u0e4c\u0ecc\u103a\u17cb",
}

#: A consonant with all that cannot be parted from it. No word begins or ends inside one.
CLUSTER = (
    "(?:[{leading}][{base}]|[{any}])"
    "(?:[{taking}][{tone}]?[{base}]|[{base}][{tone}]?[{closing}]|[{trailing}])*"
)
