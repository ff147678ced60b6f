import csv
import json
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from deciban import NaiveBayes

WORDS = re.findall(r"\S+", "the of and to a in that it was he she his her with for as had not , .")
HABITS = {"ann": "whilst", "bob": "upon", "cy": "perhaps"}


def prose(habit, seed, words=2000):
    return " ".join(np.random.default_rng(seed).choice([*WORDS, habit], words))


@pytest.fixture(autouse=True)
def known(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, (author, habit) in enumerate(HABITS.items()):
        Path("known", author).mkdir(parents=True)
        for work in range(3):
            Path("known", author, f"{work}.txt").write_text(prose(habit, [number, work, 1]))
    Path("letter.txt").write_text(prose("upon", 7))
    Path("joint.txt").write_text(prose("whilst", 8, 3000) + " " + prose("perhaps", 9, 3000))
    Path("stranger.txt").write_text(prose("indeed", 10))
    Path("empty.txt").write_text("")


def test_one_text_gets_its_author_and_the_evidence(deciban):
    ran = deciban("authors", "attribute", "known", "letter.txt")
    assert re.match(r"letter.txt \([\d,]+ words\): bob\n", ran.out)
    assert re.search(r"\n +upon +words +\+\d", ran.out)
    assert ran.err == "Note: Learned from 9 works by 'ann', 'bob', 'cy'.\n"


def test_several_texts_get_a_line_each(deciban):
    ran = deciban("authors", "attribute", "known", "letter.txt", "stranger.txt", "empty.txt")
    assert re.search(r"letter.txt +[\d,]+ +bob ", ran.out)
    assert re.search(r"stranger.txt +[\d,]+ +none of these ", ran.out)
    assert "empty.txt: The text has no words" in ran.err


def test_a_change_of_hand_is_shown(deciban):
    out = deciban("authors", "attribute", "known", "joint.txt").out.partition("change hands")[2]
    assert re.findall(r"(ann|bob|cy) +\d", out) == ["ann", "cy"]


def test_a_disputed_text_among_the_known_is_not_trained_on(deciban):
    ran = deciban("authors", "attribute", "known", "known/cy/0.txt", "--author=cy", "--author=ann")
    assert "Left 1 disputed file out" in ran.err
    assert "5 works by 'ann', 'cy'." in ran.err


def test_a_saved_attributor_warns_of_what_it_learned(deciban):
    deciban("authors", "attribute", "known", "known/cy/0.txt", "--save", "a.deciban")
    Path("copy.txt").write_text(Path("known/cy/1.txt").read_text())
    err = deciban("authors", "attribute", "a.deciban", "copy.txt", "known/cy/0.txt").err
    assert "copy.txt: All or part of the text was trained on, in 'cy/1.txt'" in err
    assert ("Left 1" in err, err.count("was trained on")) == (False, 1)


@pytest.mark.parametrize("claim", ["known --author bob", "known/bob --background known"])
def test_verify_answers_yes_or_no_with_its_error_rates(deciban, claim):
    ran = deciban("authors", "verify", *claim.split(), "letter.txt", "--report", "page.html")
    assert re.match(r"letter.txt \([\d,]+ words\): yes, by bob\n", ran.out)
    assert re.search(r"False acceptance: <?\d+% .* False rejection: <?\d+% ", ran.out)
    assert "3 works by 'bob', beside a background of 6 works by 2 authors" in ran.err
    assert "<b><bdi>yes, by bob</bdi></b>" in Path("page.html").read_text("utf-8")
    out = deciban("authors", "verify", *claim.split(), "letter.txt", "stranger.txt").out
    assert re.search(r"stranger.txt +[\d,]+ +no, not by bob ", out)


def test_without_a_background_the_supposition_is_stated(deciban):
    for texts in ["letter.txt"], ["letter.txt", "joint.txt"]:
        assert "suppose that a known author" in deciban("authors", "attribute", "known", *texts).out
    flags = "--author=ann", "--author=bob", "--background=known"
    assert "suppose" not in deciban("authors", "attribute", "known", "letter.txt", *flags).out


def test_explore_needs_no_authors(deciban):
    ran = deciban("authors", "explore", "known", "letter.txt", "-o", "out", "--most-frequent", 50)
    assert re.search(r"\n +letter +bob/\d ", ran.out)
    assert {path.suffix for path in Path("out").iterdir()} == {".html", ".csv", ".svg", ".nwk"}
    found = json.loads(deciban("authors", "explore", "known", "letter.txt", "--json").out)
    assert found["authors"][-2:] == ["cy", None]


def test_tables_and_a_saved_attributor_give_what_the_folder_gives(deciban):
    def answer(*arguments):
        (found,) = json.loads(deciban("authors", "attribute", *arguments, "--json").out)
        return found | {"text": None}

    with Path("known.csv").open("w", newline="") as file:
        rows = [[p.parent.name, p.name, p.read_text()] for p in sorted(Path("known").glob("*/*"))]
        csv.writer(file).writerows([["who", "work", "text"], *rows])
    Path("letter.csv").write_text(f'id,text\n1,"{Path("letter.txt").read_text()}"\n')
    assert deciban("authors", "attribute", "known", "--save", "a.deciban").status == 0
    expected = answer("known", "letter.txt")
    assert expected["author"] == "bob"
    assert answer("a.deciban", "letter.txt") == expected
    assert answer("known.csv", "letter.csv", "--author-column", "who") == expected


def test_the_report_is_one_page_in_which_names_stay_text(deciban):
    Path("known/cy").rename("known/<i>$x^{$")
    texts = ["letter.txt", "joint.txt", "stranger.txt", "empty.txt"]
    assert deciban("authors", "attribute", "known", *texts, "--report", "page.html").status == 0
    page = Path("page.html").read_text("utf-8")
    assert "likeliest author is <b><bdi>bob</bdi></b>" in page
    assert "style changes along the text" in page
    assert page.count("<svg") == 3
    assert "<i>$" not in page
    assert "&lt;i&gt;$x^{$</bdi>" in page
    assert not re.search(r"https?:|src=", page)


def test_unsure_stands_in_the_headline_the_table_the_json_and_the_page(deciban):
    words = prose("upon", 11, 6000).split()
    habit = [at for at, word in enumerate(words) if word == "upon"]
    for at in habit[::2]:
        words[at] = "indeed"
    Path("cousin.txt").write_text(" ".join(words))
    for command in ["attribute", "known"], ["verify", "known", "--author=bob"]:
        run = partial(deciban, "authors", *command, "cousin.txt")
        assert re.match(r"cousin.txt \([\d,]+ words\): unsure\n", run("--report", "page.html").out)
        assert "answer is <b><bdi>unsure" in Path("page.html").read_text("utf-8")
        assert re.search(r"cousin.txt +[\d,]+ +unsure +bob", run("letter.txt").out)
        (found,) = json.loads(run("--json").out)
        assert (found["verdict"], found["author"], found["best"]) == ("unsure", None, "bob")


@pytest.mark.parametrize(
    ("header", "names"),
    [("author,work", ["ann/0", "ann/1"]), ("author,other", ["ann, row 1", "ann, row 2"])],
)
def test_explore_names_a_tables_texts_by_its_columns(deciban, header, names):
    rows = [
        f'{p.parent.name},{p.stem},"{p.read_text()}"' for p in sorted(Path("known").glob("*/*"))
    ]
    Path("known.csv").write_text("\n".join([f"{header},text", *rows]))
    found = json.loads(deciban("authors", "explore", "known.csv", "--json").out)
    assert (found["names"][:2], found["authors"][::3]) == (names, list(HABITS))


def test_explore_keeps_two_files_of_one_name_apart(deciban):
    ran = deciban("authors", "explore", "known/ann", "known/bob/0.txt", "known/ann/1.txt", "--json")
    assert json.loads(ran.out)["names"] == ["0", "1", "2", "known/bob/0.txt: 0"]


@pytest.mark.parametrize(
    ("arguments", "output"),
    [
        ("attribute known letter.txt --report known/page.html", "known/page.html"),
        ("verify known letter.txt --author bob --report page.html", "page.html"),
        ("attribute known --save a.deciban", "a.deciban"),
        ("evaluate known --grid --features fw --learner nb --plot grid.svg", "grid.svg"),
        ("explore known --report page.html", "page.html"),
        ("explore known -o known/out", "known/out/pca.csv"),
    ],
)
def test_only_its_own_untouched_output_is_replaced(deciban, arguments, output):
    run = partial(deciban, "authors", *arguments.split())
    assert (run().status, run().status) == (0, 0)
    Path(output).write_text("Somebody's edits")
    before = {path: path.stat().st_mtime_ns for path in Path().rglob("*.*")}
    assert "--force" in run().err
    assert {path: path.stat().st_mtime_ns for path in Path().rglob("*.*")} == before
    assert run("--force").status == 0
    assert Path(output).read_bytes() != b"Somebody's edits"


def test_an_input_or_a_model_of_another_sort_is_not_replaced(deciban):
    deciban("authors", "attribute", "known", "--save", "a.deciban")
    ran = deciban("authors", "attribute", "a.deciban", "letter.txt", "--save", "a.deciban")
    assert "also an input" in ran.err
    NaiveBayes().fit({"x": [1.0, 2.0]}, ["a", "b"]).save("model.deciban")
    ran = deciban("authors", "attribute", "known", "--save", "model.deciban")
    assert "holds a deciban model" in ran.err


def test_evaluate_prints_scores_and_json(deciban):
    assert re.search(r"Works right +9 of 9", deciban("authors", "evaluate", "known").out)
    found = json.loads(deciban("authors", "evaluate", "known", "--json", "--folds", 3).out)
    assert (found["folds"], found["passages"], found["accuracy"]) == (3, 36, 1)


def test_the_grid_has_every_feature_set_and_learner(deciban):
    ran = deciban("authors", "evaluate", "known", "--grid", "--folds", 2, "--plot", "grid.png")
    assert re.search(r"Features +nb +winnow +bmr +svm +delta +cosine +ridge +c45", ran.out)
    rows = re.findall(r"^ +([a-z+]+) +[\d.]+%", ran.out, re.MULTILINE)
    assert rows[:7] == ["fw", "pos", "fw+pos", "sfl", "cw", "cng", "cw+cng"]
    assert Path("grid.png").read_bytes().startswith(b"\x89PNG")


def test_the_grid_can_be_narrowed(deciban):
    flags = ["--features=fw", "--features=mfw+cng", "--learner=nb", "--learner=svm", "--json"]
    found = json.loads(deciban("authors", "evaluate", "known", "--grid", *flags).out)
    assert (found["features"], found["learners"]) == (["fw", "mfw+cng"], ["nb", "svm"])
    assert found["works_right"] == [[9, 9], [9, 9]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("attribute known", "Name the disputed texts"),
        ("attribute known empty.txt", "no words in empty.txt"),
        ("attribute known absent.txt", "no file 'absent.txt'"),
        ("attribute absent letter.txt", "no file 'absent'"),
        ("attribute known/ann letter.txt", "Give each author a subfolder"),
        ("attribute known letter.txt --author ann", "two authors or more"),
        ("attribute known letter.txt --author anne", "Did you mean 'ann'"),
        ("attribute known letter.txt --encoding nonsense", "no encoding"),
        ("attribute known letter.txt --learner nb --learner svm", "Give one --learner"),
        ("attribute known letter.txt --report letter.txt", "End the name in .html"),
        ("attribute known letter.txt --save letter.txt", "End the name in .deciban"),
        ("attribute known letter.txt --report absent/page.html", "does not exist"),
        ("attribute a.deciban letter.txt --learner nb", "already trained"),
        ("attribute a.deciban letter.txt --background known", "already trained"),
        ("verify known letter.txt", "Name one with --author"),
        ("verify known/bob letter.txt", "with --background"),
        ("explore letter.txt joint.txt", "from 3 to"),
        ("explore known -o letter.txt", "cannot be made a folder"),
        ("evaluate a.deciban", "no texts to hold out"),
        ("evaluate known --plot grid.png", "Add --grid"),
    ],
)
def test_a_mistake_is_one_message(deciban, arguments, message):
    ran = deciban("authors", *arguments.split())
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert message in ran.err


def test_a_small_job_with_the_defaults_loads_no_heavy_package():
    script = (
        "import sys; from deciban import cli;"
        "cli.run(['authors','attribute','known','letter.txt']);"
        "print(sorted({'pandas', 'sklearn', 'matplotlib'} & set(sys.modules)))"
    )
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert ran.stdout.endswith("[]\n")
