import math

import pandas as pd
import pytest
from scipy import stats

from deciban import DecibanError, DecibanWarning
from deciban.reasoning import JointTable

EXAMS = JointTable(
    {
        ("pass", "pass"): 0.88,
        ("pass", "fail"): 0.01,
        ("fail", "pass"): 0.04,
        ("fail", "fail"): 0.07,
    },
    names=["ml", "english"],
)


def test_the_classic_table():
    assert EXAMS.probability(ml="pass") == pytest.approx(0.89)
    assert EXAMS.given(english="fail").probability(ml="pass") == pytest.approx(0.125)
    assert EXAMS.marginal("english").probabilities == pytest.approx({"pass": 0.92, "fail": 0.08})
    assert EXAMS.chain(english="fail", ml="pass") == pytest.approx(
        {"P(english=fail)": 0.08, "P(ml=pass | english=fail)": 0.125}
    )
    assert not EXAMS.independent("ml", "english")
    assert EXAMS.independent("ml", "english") == (pytest.approx(0.88 - 0.89 * 0.92), None)


def test_a_common_cause_makes_variables_independent_only_once_it_is_given():
    def chance(effect, cause):
        return 0.9 if effect == cause else 0.1

    flags = (0, 1)
    cells = {
        (c, a, b): chance(a, c) * chance(b, c) / 2 for c in flags for a in flags for b in flags
    }
    table = JointTable(cells, ["cause", "a", "b"])
    assert not table.independent("a", "b") and table.given(cause=1).independent("a", "b")
    assert math.prod(table.chain(b=1, a=0, cause=1).values()) == pytest.approx(0.045)


def test_counting_a_file_with_the_presence_of_a_word(tickets):
    table = JointTable.count(tickets, ["team", "attachment"], words={"message": ["Refund", "zzz"]})
    frame = pd.read_csv(tickets)
    has = frame.message.str.contains(r"(?i)\brefund\b", na=False)
    assert table.rows == len(frame) and has.any()
    assert table.probability(Refund=True) == pytest.approx(has.mean())
    assert table.probability(zzz=True) == 0
    found = table.given(Refund=True).probability(team="billing")
    assert found == pytest.approx((frame.team[has] == "billing").mean())
    test = stats.chi2_contingency(pd.crosstab(frame.team, frame.attachment), correction=False)
    assert table.independent("team", "attachment").p_value == pytest.approx(test.pvalue, abs=0)


def test_counting_takes_weights_and_says_what_it_skipped():
    rows = {"a b": [1, 1, 2, None], "flag": [True, False, True, True], "n": [1, 3, 4, 9]}
    with pytest.warns(DecibanWarning, match="Skipped 1 row with a missing cell"):
        table = JointTable.count(rows, weight="n")
    assert table.names == ("a b", "flag") and table.rows == 8
    assert table.given({"a b": 1}).probability(flag=True) == 0.25
    assert table.given({"a b": 2}).probability(flag=False) == 0


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: JointTable({"a": 0.5}, "x"), "sum to 0.5"),
        (lambda: JointTable({"a": 1.5, "b": -0.5}, "x"), "from 0 to 1"),
        (lambda: JointTable({("a", "b"): 1}, ["x"]), "does not fit"),
        (lambda: JointTable({"a": 1, "b": 0}, "x").given(x="b"), "x=b has probability 0"),
        (lambda: EXAMS.probability(maths="pass"), "unknown variable"),
        (lambda: EXAMS.probability(ml="passed"), "Did you mean 'pass'"),
        (lambda: EXAMS.independent("ml", "ml"), "repeat"),
        (lambda: JointTable.count({"x": [1]}, ["y"]), "'y'"),
        (lambda: JointTable.count({"x": ["a b"]}, words={"x": "a b"}), "one word at a time"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(DecibanError, match=message):
        mistake()
