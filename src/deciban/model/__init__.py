"""Recipes, scorers, decisions and explanations."""

from deciban.model.fitted import Model
from deciban.model.recipe import Recipe, Tuning, View
from deciban.model.scorer import Scorer

__all__ = ["Model", "Recipe", "Scorer", "Tuning", "View"]
