"""Bayes' rule beyond classifiers: hypotheses, posteriors, joint tables, words, the Bayes error."""

from deciban.reasoning.hypotheses import Hypotheses
from deciban.reasoning.joint_table import JointTable
from deciban.reasoning.posteriors import Posterior, posterior
from deciban.reasoning.thresholds import BayesError, Region, bayes_error
from deciban.reasoning.words import Words

__all__ = [
    "BayesError",
    "Hypotheses",
    "JointTable",
    "Posterior",
    "Region",
    "Words",
    "bayes_error",
    "posterior",
]
