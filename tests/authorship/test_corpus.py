import pytest

from deciban.authorship import Attributor, Corpus, read_corpus
from deciban.authorship.corpus import as_works
from deciban.errors import DecibanError, DecibanWarning
from deciban.tables import Notes


def folder(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def works(corpus):
    notes = Notes()
    found = as_works(corpus, None, None, None, notes)
    authors = [found.classes[i] for i in found.authors]
    return list(zip(authors, found.names, found.texts, strict=True)), " ".join(notes.messages())


def test_a_folder_per_author(tmp_path):
    files = {
        "b/one.TXT": "\ufeffuno\r\n",
        "a/long/2.txt": "then",
        "a/long/10.txt": "last",
        "a/long/1.txt": "first",
        "a/empty.txt": " \n",
        "a/scan.pdf": b"%PDF\xff",
        "a/.DS_Store": b"\0\xff",
        "README.md": "about",
    }
    found, notes = works(read_corpus(folder(tmp_path, files)))
    assert found == [("a", "a/long", "first\n\nthen\n\nlast"), ("b", "b/one.TXT", "uno\n")]
    assert all(name in notes for name in ("a/empty.txt", "scan.pdf", "README.md"))
    assert "DS_Store" not in notes


def test_files_named_as_stylo_names_them(tmp_path):
    found, _ = works(read_corpus(folder(tmp_path, {"Eliot_Mill.txt": "x", "Austen_Emma.txt": "y"})))
    assert found == [("Austen", "Austen_Emma.txt", "y"), ("Eliot", "Eliot_Mill.txt", "x")]


def test_disputed_files_are_left_out(tmp_path):
    folder(tmp_path, {"a/1.txt": "x", "a/2.txt": "y", "b/1.txt": "z", "doubtful/1.txt": "q"})
    found, notes = works(
        read_corpus(tmp_path, leave_out=[tmp_path / "doubtful", tmp_path / "a/2.txt"])
    )
    assert [text for _, _, text in found] == ["x", "z"]
    assert "Left 2 disputed files out" in notes


def test_a_table_with_works(tmp_path):
    folder(tmp_path, {"t.csv": "Author;Work;Text\na;A;one\nb;A;two\na ;A;three\n;B;four\n"})
    found, notes = works(read_corpus(tmp_path / "t.csv"))
    assert found == [("a", "A", "one\n\nthree"), ("b", "A", "two")]
    assert notes == "Skipped 1 text without an author."


def test_a_table_without_works_gets_a_note(tmp_path):
    folder(tmp_path, {"t.csv": "who,text\na,one\nb,two\n"})
    assert "--work-column" in works(read_corpus(tmp_path / "t.csv", author_column="who"))[1]
    with pytest.raises(DecibanError, match="no column 'author'"):
        read_corpus(tmp_path / "t.csv")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_has_to_be_named(tmp_path, encoding):
    text = "naïve" if encoding != "utf-16-le" else "naive"
    folder(tmp_path, {"a/1.txt": text.encode(encoding)})
    assert read_corpus(tmp_path, encoding=encoding).texts == [text]
    with pytest.raises(DecibanError, match=r"1\.txt.*--encoding"):
        read_corpus(tmp_path)


def test_gutenbergs_notices_are_cut():
    mark = "*** {} OF THE PROJECT GUTENBERG EBOOK EMMA ***"
    text = f"By Jane Austen {mark.format('START')}Emma{mark.format('END')} Licence"
    found, notes = works(Corpus([text, "other"], ["a", "b"]))
    assert found[0][2] == "Emma"
    assert "Gutenberg" in notes


def test_copies_are_noticed():
    found, notes = works(Corpus(["same", "same", "same"], list("aab"), ["x", "y", "z"]))
    assert [name for _, name, _ in found] == ["x", "z"]
    assert "other works: 'y'" in notes
    assert "more than one author: 'x', 'z'" in notes


def test_an_author_without_words_is_a_warning(corpus):
    with pytest.warns(DecibanWarning, match="No text is left for 'eve'"):
        attributor = Attributor().fit([*corpus.texts, ""], [*corpus.authors, "eve"])
    assert "eve" not in attributor.classes_


@pytest.mark.parametrize(
    ("corpus", "message"),
    [
        (Corpus(["x", "y"], ["a", "a"]), "two authors or more.*only by 'a'"),
        (Corpus(["x", ""], ["a", "b"]), "only by 'a'.*no words in it: 'text 2'"),
        (Corpus([], []), "by nobody"),
        (Corpus(["x", "y"], ["a"]), "2 texts and 1 authors"),
        (Corpus(["x", "y"], ["a", "b"], ["w"]), "2 texts and 1 works"),
        (Corpus(["x", "y"], ["a", 1]), "mixed types"),
    ],
)
def test_an_unusable_corpus_is_refused(corpus, message):
    with pytest.raises(DecibanError, match=message):
        works(corpus)


def test_a_folder_without_authors_says_how_to_lay_it_out(tmp_path):
    with pytest.raises(DecibanError, match="Give each author a subfolder"):
        read_corpus(folder(tmp_path, {"one.txt": "x"}))


def test_two_spellings_of_one_name_get_a_note():
    _, notes = works(Corpus(["x", "y", "z"], ["G. Eliot", "g eliot", "Austen"]))
    assert "'G. Eliot', 'g eliot' count as different authors" in notes
