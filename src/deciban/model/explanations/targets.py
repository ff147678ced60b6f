from deciban.model.explanations.explainer import AmountExplainer as AmountExplainer  # moved
from deciban.model.explanations.explainer import TagExplainer as TagExplainer  # moved
