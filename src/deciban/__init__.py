"""Fast, calibrated, explained Naive Bayes for real tables."""

import importlib
from typing import TYPE_CHECKING, Any

from deciban.errors import DecibanError, DecibanWarning
from deciban.version import __version__

# Loaded on first use, so that the command line starts quickly and can catch an early Ctrl-C.
_HOMES = {
    "NaiveBayes": "estimators",
    "NaiveBayesRegressor": "estimators",
    "NaiveBayesTagger": "estimators",
    "TunedNaiveBayes": "estimators",
    "load": "estimators",
    "compare": "evaluation",
    "evaluate": "evaluation",
    "read": "tables",
    "Related": "tables.related",
}
_PACKAGES = ("authorship", "cluster", "estimators", "evaluation", "families", "reasoning", "report")

__all__ = [
    "DecibanError",
    "DecibanWarning",
    "NaiveBayes",
    "NaiveBayesRegressor",
    "NaiveBayesTagger",
    "Related",
    "TunedNaiveBayes",
    "__version__",
    "compare",
    "evaluate",
    "load",
    "read",
]

if TYPE_CHECKING:
    from deciban.estimators import (
        NaiveBayes,
        NaiveBayesRegressor,
        NaiveBayesTagger,
        TunedNaiveBayes,
        load,
    )
    from deciban.evaluation import compare, evaluate
    from deciban.tables import read
    from deciban.tables.related_schema import Related
else:

    def __getattr__(name: str) -> Any:
        if name in _PACKAGES:
            return importlib.import_module(f"deciban.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'deciban' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"deciban.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
