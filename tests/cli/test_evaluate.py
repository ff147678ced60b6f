import json

import pandas as pd
import pytest
from sklearn import metrics as peer

from deciban import NaiveBayes, TunedNaiveBayes, evaluate


def test_flags_reach_the_cross_validation(deciban, tickets):
    flags = ["--plain", "--folds", 3, "--group", "opened", "--seed", 4, "--cost", "sales:billing=9"]
    found = json.loads(deciban("evaluate", tickets, "-t", "team", *flags, "--json").out)
    model = NaiveBayes(costs={("sales", "billing"): 9})
    assert found == evaluate(model, tickets, "team", folds=3, group="opened", seed=4).to_json()
    assert found["folds"] == 3


def test_a_saved_model_is_measured_as_scikit_learn_would(deciban, tickets):
    pd.read_csv(tickets)[:600].to_csv("old.csv", index=False)
    deciban("train", "old.csv", "-t", "team", "-o", "m.deciban")
    deciban("predict", "m.deciban", tickets, "--keep", "team", "-o", "p.csv")
    rows = pd.read_csv("p.csv")[600:]
    ran = deciban("evaluate", tickets, "--model", "m.deciban", "--json")
    found, p = json.loads(ran.out), rows.filter(like="p_")
    assert found["accuracy"] == pytest.approx(peer.accuracy_score(rows.team, rows.prediction))
    assert found["log_loss"] == pytest.approx(peer.log_loss(rows.team, p))
    assert found["roc_auc"] == pytest.approx(peer.roc_auc_score(rows.team, p, multi_class="ovr"))
    assert (found["rows"], found["n_learned"]) == (200, 600)
    printed = deciban("evaluate", tickets, "--model", "m.deciban").out
    assert f"Accuracy {found['accuracy']:.1%}" in printed and "Prior alone" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name the column to predict"),
        (["-t", "team", "--group", "opend"], "Did you mean 'opened'"),
        (["--model", "m.deciban", "--folds", 3], "nothing is split"),
        (["--model", "m.deciban", "--plain"], "nothing is split"),
    ],
)
def test_mistakes_are_named(deciban, tickets, arguments, message):
    ran = deciban("evaluate", tickets, *arguments)
    assert ran.status == 2 and message in ran.err


def test_by_reaches_the_evaluation_and_the_threshold(deciban, tickets):
    flags = "-t", "team", "--plain", "--by", "plan", "--positive", "sales"
    result = evaluate(NaiveBayes(), tickets, "team", by="plan", positive="sales")
    assert json.loads(deciban("evaluate", tickets, *flags, "--json").out) == result.to_json()
    cut = result.threshold(recall=0.9)
    printed = deciban("threshold", tickets, *flags, "--recall", 0.9).out
    assert f"{cut.groups['pro'].recall:.1%}" in printed and cut.flag in printed


def test_compare_gates_a_deployment_by_its_status(deciban, tickets):
    rows = pd.read_csv(tickets)
    NaiveBayes().fit(rows[["plan", "team"]][:400], "team").save("poor.deciban")
    TunedNaiveBayes().fit(rows[:400], "team").save("good.deciban")
    ran = deciban("compare", "poor.deciban", "good.deciban", tickets, "--json")
    assert ran.status == 0 and json.loads(ran.out)["difference"] < 0
    ran = deciban("compare", "good.deciban", "poor.deciban", tickets)
    assert ran.status == 1 and "The challenger is worse" in ran.out
    assert deciban("compare", "good.deciban", "absent.deciban", tickets).status == 2
