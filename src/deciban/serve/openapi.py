"""The routes as an OpenAPI document, with rows made from the model's own columns."""

from typing import Any

import msgspec

from deciban.estimators import Estimator
from deciban.model.answers import AmountAnswers, Answers, TagAnswers
from deciban.serve.answers import Query, Question
from deciban.serve.feedback import Feedback
from deciban.tables import Column
from deciban.version import __version__

_STRINGS = {"type": "array", "items": {"type": "string"}}
_READS = {
    "/health": "Whether the server is up",
    "/model": "The model's columns, classes and rows",
    "/metrics": "Metrics, as Prometheus text",
}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties}


def _json(schema: Any) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}


def _cell(column: Column) -> dict[str, Any]:
    """Any cell may also be written as in a file, or be null for missing."""
    own = "boolean" if column.traits.binary else "number" if column.traits.amount else "string"
    schema: dict[str, Any] = {"type": [*dict.fromkeys([own, "string", "null"])]}
    if column.stored == "matrix":
        sizes = {"minItems": column.width, "maxItems": column.width}
        schema = {"type": ["array", "null"], "items": {"type": "number"}, **sizes}
    return schema | {"description": f"Of the kind {column.kind}."}


def _post(summary: str, body: type, answer: Any, **fields: Any) -> dict[str, Any]:
    (schema,) = msgspec.json.schema(body)["$defs"].values()
    for name, items in ({"rows": {"$ref": "#/components/schemas/Row"}} | fields).items():
        schema["properties"][name]["items"] = items
    refusal = {
        "description": "The cause and the remedy",
        **_json(_object(error={"type": "string"})),
    }
    responses = {"200": {"description": summary, **_json(answer)}, "4XX": refusal}
    request = {"required": True, **_json(schema)}
    return {"post": {"summary": summary, "requestBody": request, "responses": responses}}


def _target(answers: Answers, classes: list[Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields of an answer, and a label."""
    label: dict[str, Any] = {"enum": classes}
    if isinstance(answers, AmountAnswers):
        label = label if answers.grades else {"type": "number"}
        graded = [name for name in answers.names() if not name.startswith("p_")]
        return dict.fromkeys(graded, label) | {"prediction": {"type": "number"}}, label
    if isinstance(answers, TagAnswers):
        label = {"type": "array", "items": label}
        return {"prediction": label}, label
    return {"prediction": {"enum": [*classes, None]}}, label


def document(model: Estimator, learns: bool, new_classes: bool, has_token: bool) -> dict[str, Any]:
    schema, classes = model.model_.schema, [*model.model_.shown.values()]
    columns = [Column(n, "number") for n in schema.input_names] if schema.spread else schema.used
    probabilities = _object(**{str(label): {"type": "number"} for label in classes})
    own, label = _target(model.answers(), classes)
    answer = _object(**{"probabilities": probabilities, "notes": _STRINGS} | own)
    answers = _object(predictions={"type": "array", "items": answer})
    paths = {
        "/predict": _post("Predict rows", Query, answers),
        "/explain": _post("Explain rows", Question, {"type": "array", "items": {"type": "object"}}),
    }
    for action in ("learn", "forget") if learns else ():
        done = _object(rows={"type": "integer"}, repeated={"type": "boolean"}, notes=_STRINGS)
        labels = {} if new_classes and action == "learn" else {"labels": label}
        paths[f"/{action}"] = path = _post(f"{action.title()} rows", Feedback, done, **labels)
        key = {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}
        path["post"]["parameters"] = [key]
    for name, summary in _READS.items():
        paths[name] = {"get": {"summary": summary, "responses": {"200": {"description": summary}}}}
    row = {"type": "object", "properties": {column.name: _cell(column) for column in columns}}
    return {
        "openapi": "3.1.0",
        "info": {"title": f"deciban: {schema.target or 'model'}", "version": __version__},
        "paths": paths,
        "security": [{"token": []}] if has_token else [],
        "components": {
            "schemas": {"Row": row},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
