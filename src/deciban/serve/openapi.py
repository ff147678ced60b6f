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
    if isinstance(value, list):
        return _array(_LABEL)
    return {"type": "number"} if isinstance(value, float) else _LABEL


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


def _predictions(example: answers.Record) -> dict[str, Any]:
    own = {name: _like(value) for name, value in example.items()}
    own["prediction"] = {"anyOf": [own["prediction"], {"type": "null"}]}
    text = {"type": "string"}
    return _array(_object(**own | {"set": _array(_LABEL), "reason": text, "error": text}))


def document(model: Estimator, settings: Settings) -> dict[str, Any]:
    schema, classes = model.model_.schema, [*model.model_.shown.values()]
    example, names = answers.trial(model, answers.Policy()), [str(label) for label in classes]
    row, predictions = {"$ref": "#/components/schemas/Row"}, _predictions(example)
    escaped = "|".join(re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", name) for name in names)
    pattern = f"^({escaped})=(0|1|0[.][0-9]+)$"
    policy = {"cut": {"propertyNames": {"enum": names}, "maxProperties": 1, "pattern": pattern}}
    policy |= {name: {"enum": [None, 0]} for name in answers.unsuited(model)}
    sides = {name: {"enum": [*classes, None]} for name in ("label", "against")}
    paths = {
        "/predict": _post("Predict rows", Query, _object(predictions=predictions), row, **policy),
        "/explain": _post("Explain rows", Question, _array(_object()), row, **sides),
    }
    needed = [] if schema.related else answers.input_names(schema)
    whole = row | {"required": needed, "examples": [dict.fromkeys(needed)]}
    # The classes are no `enum`, since one may be sent in another spelling, as "1" for 1.
    labels = {"examples": [[example["prediction"]]], "description": listing(names, 100)}
    done = _object(repeated={"type": "boolean"}, notes=_like([]), predictions=predictions)
    key = {"type": "string", "maxLength": LONGEST_KEY}
    for action in ("learn", "forget") if settings.learns else ():
        path = _post(f"{action.title()} rows", Feedback, done, whole, labels=labels)
        path["post"]["parameters"] = [{"name": "Idempotency-Key", "in": "header", "schema": key}]
        paths[f"/{action}"] = path
    for name, summary in _READS.items():
        responses = {"200": {"description": summary}, "4XX": {"description": "Not allowed"}}
        paths[name] = {"get": {"summary": summary, "responses": responses}}
    paths["/health"]["get"]["security"] = []
    return {
        "openapi": "3.1.0",
        "info": {"title": f"deciban: {schema.target or 'model'}", "version": __version__},
        "paths": paths,
        "security": [{"token": []}] if settings.has_token else [],
        "components": {
            "schemas": {"Row": _row(model)},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
