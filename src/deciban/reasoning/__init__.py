"""Bayes' rule beyond classifiers: hypotheses, joint tables, word sequences and the Bayes error."""

from deciban.reasoning.hypotheses import Hypotheses
from deciban.reasoning.joint_table import JointTable
from deciban.reasoning.thresholds import BayesError, Region, bayes_error
from deciban.reasoning.words import Words

__all__ = ["BayesError", "Hypotheses", "JointTable", "Region", "Words", "bayes_error"]
