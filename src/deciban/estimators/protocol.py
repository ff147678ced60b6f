"""The scikit-learn protocol, without importing scikit-learn, which takes over a second.

A class takes up the functions that it needs as its methods.
"""

import inspect
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from deciban.errors import DecibanError, suggestion

Owner = TypeVar("Owner")
_signature: Callable[[type], inspect.Signature] = cache(inspect.signature)


class NotFittedError(DecibanError, AttributeError):
    """The estimator has not been fitted yet."""

    def __reduce__(self) -> tuple[Any, ...]:
        return not_fitted, self.args


@cache
def _joint_error(theirs: type[Exception]) -> type[NotFittedError]:
    return type("NotFittedError", (NotFittedError, theirs), {})


def not_fitted(message: str) -> NotFittedError:
    """The error, which is also scikit-learn's own where that is loaded."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", None)
    return (_joint_error(theirs) if theirs else NotFittedError)(message)


def defaults(estimator: type) -> dict[str, Any]:
    """The parameters of an estimator's constructor, with their default values."""
    return {name: x.default for name, x in _signature(estimator).parameters.items()}


def get_params(self: Any, deep: bool = True) -> dict[str, Any]:
    """The constructor's arguments."""
    return {name: getattr(self, name) for name in defaults(type(self))}


def set_params(self: Owner, **parameters: Any) -> Owner:
    """Change arguments. Priors, costs and n_jobs apply at once, and others at the next fit."""
    known = defaults(type(self))
    asked = {"priors", "costs"} & parameters.keys() - known.keys()
    if asked and (predicts := getattr(self, "predicts", None)):
        raise DecibanError(
            f"{min(asked).title()} are for a model of classes, and this one predicts {predicts}. "
            "Leave them out."
        )
    if unknown := [name for name in parameters if name not in known]:
        raise DecibanError(
            f"Invalid parameter {unknown[0]!r} for {type(self).__name__}. "
            f"{suggestion(unknown[0], known)}"
        )
    vars(self).update(parameters)
    return self


def describe(self: Any) -> str:
    changed = [
        f"{name}={value!r}"
        for name, value in self.get_params().items()
        if repr(value) != repr(defaults(type(self))[name])
    ]
    return f"{type(self).__name__}({', '.join(changed)})"


def classifier_tags(self: Any) -> Any:
    from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

    return Tags(
        estimator_type="classifier",
        target_tags=TargetTags(required=True),
        classifier_tags=ClassifierTags(),
        input_tags=InputTags(sparse=True, string=True, allow_nan=True),
    )


def regressor_tags(self: Any) -> Any:
    from sklearn.utils import RegressorTags

    found = classifier_tags(self)
    found.estimator_type, found.classifier_tags = "regressor", None
    found.regressor_tags = RegressorTags()
    return found


def tagger_tags(self: Any) -> Any:
    found = classifier_tags(self)
    found.classifier_tags.multi_label, found.target_tags.multi_output = True, True
    found.target_tags.single_output = False
    return found


def get_metadata_routing(self: Any) -> Any:
    """Row weights are always welcome, so they need not be requested."""
    from sklearn.utils.metadata_routing import MetadataRequest

    request = MetadataRequest(owner=type(self).__name__)
    for method in (request.fit, request.partial_fit, request.score):
        method.add_request(param="sample_weight", alias=True)
    request.partial_fit.add_request(param="classes", alias=True)
    return request
