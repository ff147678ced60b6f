"""The routes as an OpenAPI document, with rows made from the model's own columns."""

import re
from typing import Any

import msgspec

from deciban.errors import listing
from deciban.estimators import Estimator
from deciban.serve import answers
from deciban.serve.answers import Query, Question
from deciban.serve.feedback import Feedback
from deciban.serve.served import Settings
from deciban.version import __version__

LONGEST_KEY = 255
#: The reply to feedback gives the probabilities of this many classes.
MOST_SHOWN = 100

_LABEL = {"type": ["string", "number", "boolean"]}
_READS = {
    "/health": "Whether the server is up",
    "/model": "The model's identity, columns, classes and rows",
    "/recent": "Recent accuracy, confidence, abstentions and drift",
    "/metrics": "Metrics, as Prometheus text",
}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties}


def _array(items: Any) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _json(description: str, schema: Any) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _like(value: Any) -> dict[str, Any]:
    """The schema of a part of an answer, from an example. Classes may be added at any time."""
    if isinstance(value, dict):
        return _object(**{name: _like(part) for name, part in value.items()})
    return (
        _array(_LABEL)
        if isinstance(value, list)
        else {"type": "number"}
        if type(value) is float
        else _LABEL
    )


def _post(summary: str, body: type, answer: Any, row: Any, **fields: Any) -> dict[str, Any]:
    (schema,) = msgspec.json.schema(body)["$defs"].values()
    schema["properties"]["rows"]["items"] = row
    for name, more in fields.items():
        schema["properties"][name] |= more
    refusal = _json("The cause and the remedy", _object(error={"type": "string"}))
    responses = {"200": _json(summary, answer), "4XX": refusal, "507": refusal}
    request = {"required": True, **_json(summary, schema)}
    return {"post": {"summary": summary, "requestBody": request, "responses": responses}}


def _row(model: Estimator) -> dict[str, Any]:
    """Any cell may be written as in a file. One that cannot be read is an error of its row."""
    row, kinds = msgspec.json.schema(answers.Row), model.kinds_
    cells = {
        name: row["additionalProperties"] | {"description": f"A {kinds.get(name, 'number')}."}
        for name in answers.input_names(model.model_.schema)
    }
    return row | {"properties": cells}


def document(model: Estimator, settings: Settings) -> dict[str, Any]:
    classes, example = [*model.model_.shown.values()], answers.trial(model, answers.Policy())
    notes, label = _array({"type": "string"}), _like(example["prediction"])
    own = {name: _like(value) for name, value in example.items()}
    own |= {"prediction": {"anyOf": [label, {"type": "null"}]}, "error": {"type": "string"}}
    predictions = _array(_object(**own | {"notes": notes}))
    row, names = {"$ref": "#/components/schemas/Row"}, [str(label) for label in classes]
    needed = [] if model.model_.schema.related else answers.input_names(model.model_.schema)
    whole = row | {"required": needed, "examples": [dict.fromkeys(needed)]}
    escaped = "|".join(re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", name) for name in names)
    pattern = f"^({escaped})=(0|1|0[.][0-9]+)$"
    limited = {"cut": {"propertyNames": {"enum": names}, "maxProperties": 1, "pattern": pattern}}
    if not hasattr(model, "decide"):
        limited = {name: {"enum": [None, 0]} for name in answers.FOR_CLASSES}
    chosen = {"enum": [*classes, None]}
    paths = {
        "/predict": _post("Predict rows", Query, _object(predictions=predictions), row, **limited),
        "/explain": _post(
            "Explain rows", Question, _array(_object()), row, label=chosen, against=chosen
        ),
    }
    for action in ("learn", "forget") if settings.learns else ():
        counted = {"rows": {"type": "integer"}, "repeated": {"type": "boolean"}}
        done = _object(**counted, notes=notes, predictions=predictions)
        # A class may also be sent in another spelling, as "1" for 1.
        labels = {
            "examples": [[example["prediction"]]],
            "description": f"Known: {listing(names, 100)}.",
        }
        paths[f"/{action}"] = path = _post(
            f"{action.title()} rows", Feedback, done, whole, labels=labels
        )
        key = {"type": "string", "maxLength": LONGEST_KEY}
        path["post"]["parameters"] = [{"name": "Idempotency-Key", "in": "header", "schema": key}]
    for name, summary in _READS.items():
        responses = {"200": {"description": summary}, "4XX": {"description": "Not allowed"}}
        paths[name] = {"get": {"summary": summary, "responses": responses}}
    paths["/health"]["get"]["security"] = []
    target = model.model_.schema.target
    return {
        "openapi": "3.1.0",
        "info": {"title": f"deciban: {target or 'model'}", "version": __version__},
        "paths": paths,
        "security": [{"token": []}] if settings.has_token else [],
        "components": {
            "schemas": {"Row": _row(model)},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
