"""Recipes, weights, scorers, decisions and explanations."""

from deciban.model.fitted import Model
from deciban.model.recipe import Recipe, View
from deciban.model.scorer import Scorer
from deciban.model.weights import Weights

__all__ = ["Model", "Recipe", "Scorer", "View", "Weights"]
