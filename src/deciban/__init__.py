"""Fast, calibrated, explained Naive Bayes for real tables."""

import importlib
from typing import TYPE_CHECKING, Any

from deciban.errors import DecibanError, DecibanWarning
from deciban.version import __version__

# Names are loaded on first use, so that the command line starts quickly and can catch an early
# Ctrl-C. Those that are not listed here are in `estimators`.
_HOMES = {"Related": "tables.related", "read": "tables"}
_HOMES |= dict.fromkeys(["compare", "evaluate"], "evaluation")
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
        if name not in __all__:
            raise AttributeError(f"module 'deciban' has no attribute {name!r}")
        home = importlib.import_module(f"deciban.{_HOMES.get(name, 'estimators')}")
        return globals().setdefault(name, getattr(home, name))


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
