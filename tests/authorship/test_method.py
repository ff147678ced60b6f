import pytest

from deciban.authorship import Attributor
from deciban.errors import DecibanError


def words_used(texts, authors, **options):
    names = Attributor(**options).fit(texts, authors).model_.names
    return {word for some in names.values() for name in some for word in name.split()}


def test_names_are_left_out_and_other_capitals_stay(corpus):
    texts = [text.replace(" good ", " good God ") for text in corpus.texts]
    texts[0] = texts[0].replace(" said ", " said Mr. Darcy ").replace(" ? ", "? Alas ")
    texts[5] = texts[5].replace(" to ", " to Émile ")
    usual, kept = (words_used(texts, corpus.authors, keep_names=keep) for keep in (False, True))
    assert kept - usual == {"darcy", "émile", "mr"}
    assert {"god", "alas"} < usual


def test_pronouns_and_stop_words_are_in_no_feature(corpus):
    options = {"features": "words+bigrams+fw", "keep_pronouns": False, "stop_words": ["Upon"]}
    gone = words_used(corpus.texts, corpus.authors) - words_used(
        corpus.texts, corpus.authors, **options
    )
    assert gone == {"upon", "it", "he", "she", "i", "you", "his", "her", "they", "my", "we"}


def test_pronouns_of_an_unlisted_language_are_asked_for():
    with pytest.raises(DecibanError, match="--stop-words"):
        Attributor(keep_pronouns=False).fit(["minä olen", "sinä olet"], ["a", "b"])
