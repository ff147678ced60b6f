"""The dataset, and the labels that are kept for it."""

import shutil
from contextlib import closing, contextmanager
from pathlib import Path

import pyarrow as pa
import pytest

from deciban import DecibanError, read
from deciban.serve.label.labels import Dataset, LabelFile, Labels
from deciban.tables import as_source

TEXTS = ["the van is late", "my bill is wrong", "the van is late", "a locked account"]


@pytest.fixture
def opened(tmp_path):
    @contextmanager
    def open_(rows, target="team", descriptions=("a", "b")):
        dataset = Dataset(as_source(rows), target)
        with closing(LabelFile(tmp_path / "work.sqlite")) as file:
            yield Labels(file, dataset, dict.fromkeys(descriptions))

    return open_


def test_labels_follow_their_rows_when_the_file_is_sorted_grows_or_shrinks(opened):
    with opened({"text": TEXTS}) as labels:
        for row, label in enumerate("abb"):
            labels.give(row, label)
    with opened({"text": ["a new row", TEXTS[1], TEXTS[3], TEXTS[0]]}) as labels:
        assert (labels.work.labels, labels.n_strays) == ({1: "b", 3: "a"}, 1)
    with opened({"text": TEXTS}) as labels:
        assert (labels.work.labels, labels.n_strays) == ({0: "a", 1: "b", 2: "b"}, 0)


def test_the_labels_of_other_rows_or_another_target_are_refused(opened):
    with opened({"text": TEXTS}) as labels:
        labels.give(0, "a")
    with pytest.raises(DecibanError, match="labels for the column 'team'"):
        opened({"text": TEXTS}, "mood").__enter__()
    with pytest.raises(DecibanError, match="labels for other rows"):
        opened({"text": TEXTS, "seats": [1, 2, 3, 4]}).__enter__()
    with opened({"text": TEXTS}) as labels:
        assert labels.work.labels == {0: "a"}


def test_undoing_goes_back_through_a_restart_to_the_label_of_the_file(opened):
    rows = {"text": TEXTS, "team": ["c", None, None, None]}
    with opened(rows) as labels:
        for row, label in [(0, "a"), (1, None), (2, None), (1, None), (0, None)]:
            labels.give(row, label)
    with opened(rows) as labels:
        assert (labels.work.labels, [*labels.work.skipped], labels.work.reviewed) == (
            {0: "a"},
            [2, 1, 0],
            {0},
        )
        assert [labels.undo() for _ in range(5)] == [0, 1, 2, 1, 0]
        with pytest.raises(DecibanError, match="nothing to undo"):
            labels.undo()
    with opened(rows) as labels:
        assert (labels.work.labels, [*labels.work.skipped], labels.work.classes) == (
            {0: "c"},
            [],
            ["a", "b", "c"],
        )
        for _ in range(2):
            labels.redo()
        assert (labels.work.labels, [*labels.work.skipped]) == ({0: "a"}, [1])
        labels.give(3, "b")
        with pytest.raises(DecibanError, match="nothing to redo"):
            labels.redo()


def test_classes_are_renamed_and_merged_and_that_can_be_undone(opened):
    rows = {"text": TEXTS, "team": ["parcle", None, None, "login"]}
    with opened(rows, descriptions=["money"]) as labels:
        labels.give(1, "money")
        labels.give(2, "parcel", is_new=True)
        labels.describe("parcle", "Late vans")
        labels.rename("parcle", "Parcel")
        labels.rename("money", "Money")
    with opened(rows, descriptions=["money"]) as labels:
        assert labels.work.labels == {0: "parcel", 1: "Money", 2: "parcel", 3: "login"}
        assert labels.work.described == {"Money": "", "parcel": "Late vans"}
        labels.undo(), labels.undo()
        assert labels.work.labels == {0: "parcle", 1: "money", 2: "parcel", 3: "login"}
        assert labels.work.described == {"money": "", "parcle": "Late vans", "parcel": ""}
        labels.redo()
        assert labels.work.classes == ["login", "money", "parcel"]


def test_undoing_a_label_keeps_the_classes_that_were_added_or_described_since(opened):
    with opened({"text": TEXTS}) as labels:
        labels.give(0, "late", is_new=True)
        labels.describe("locked", "Passwords", is_new=True)
        labels.remove("b")
        labels.undo()
    with opened({"text": TEXTS}) as labels:
        assert (labels.work.labels, labels.work.described) == (
            {},
            {"a": "", "late": "", "locked": "Passwords"},
        )
        labels.redo()
        assert labels.work.labels == {0: "late"}


def test_the_file_of_the_first_release_opens_whole(tmp_path):
    saved = Path(__file__).parents[1] / "saved"
    dataset = Dataset(read(saved / "labels-1.csv"), "team")
    with closing(LabelFile(shutil.copy(saved / "labels-1-labelled.sqlite", tmp_path))) as file:
        labels = Labels(file, dataset, {})
        assert labels.work.labels == {0: "parcel", 1: "money", 2: "parcel", 3: "login", 5: "money"}
        assert ([*labels.work.skipped], labels.work.described) == (
            [4],
            {"money": "Bills and fees", "login": ""},
        )
        assert labels.take_in(Dataset(read(saved / "labels-1-labelled.csv"), "team")) == 0
        labels.undo()
        assert labels.work.labels[5] == "parcel"


@pytest.mark.parametrize(
    ("name", "cause"),
    [(" ", "needs a name"), ("A", "class 'a' already"), ("NA", "reads as no label")],
)
def test_a_class_that_would_be_a_twin_or_a_gap_is_refused(opened, name, cause):
    with opened({"text": TEXTS}) as labels, pytest.raises(DecibanError, match=cause):
        labels.describe(name, "", is_new=True)


def test_classes_are_kept_and_only_an_empty_one_can_be_removed(opened):
    with opened({"text": TEXTS}) as labels:
        labels.describe(" late  van ", "Delays", is_new=True)
        labels.give(0, "late van")
        labels.describe("typo", "", is_new=True)
        labels.remove("typo")
        labels.describe("a", "The first")
        with pytest.raises(DecibanError, match="no rows"):
            labels.remove("late van")
        with pytest.raises(DecibanError, match="no class 'typo'"):
            labels.give(1, "typo")
    with opened({"text": TEXTS}) as labels:
        assert labels.work.described == {"a": "The first", "b": "", "late van": "Delays"}


def test_a_typed_target_keeps_its_type_while_the_labels_fit_it():
    dataset = Dataset(as_source(pa.table({"team": [7, None, None, 8], "text": TEXTS})), "team")
    assert dataset.table(dataset.given | {1: "9"})["team"].to_pylist() == [7, 9, None, 8]
    assert dataset.table(dataset.given | {1: "09"})["team"].to_pylist() == ["7", "09", None, "8"]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("text,team\ncafé is shut,a\nbill is due,\n".encode(), {}),
        ("text;team\r\ncafé is shut; a \r\nbill is due;NA\r\n;\r\n".encode("utf-8-sig"), {}),
        ("team\ttext\na\tcafé is shut\n\tbill is due".encode("cp1252"), {"encoding": "cp1252"}),
    ],
)
def test_a_file_as_people_save_it_is_the_same_dataset(tmp_path, content, options):
    (path := tmp_path / "pile.csv").write_bytes(content)
    dataset = Dataset(read(path, **options), "team")
    clean = Dataset(as_source({"text": ["café is shut", "bill is due"]}), "team")
    assert (dataset.given, dataset.n_rows, dataset.keys[:2]) == ({0: "a"}, 2, clean.keys)
