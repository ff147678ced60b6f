"""The routes of `deciban serve`, and their OpenAPI document, with rows of the model's columns."""

import re
from functools import partial
from typing import Any

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from deciban.display.html import render
from deciban.errors import listing
from deciban.estimators import Estimator
from deciban.model.answers import OF_CLASSES
from deciban.report.privacy import Shareable
from deciban.report.scoring import fields
from deciban.serve import answers, web
from deciban.serve.answers import Query, Question, Record
from deciban.serve.feedback import Feedback
from deciban.serve.monitoring import Monitoring
from deciban.serve.served import Served, Settings
from deciban.serve.storage import Action, bare_key
from deciban.version import __version__

#: So few rows are answered sooner than they could be handed to a thread.
_QUICK_ROWS = 4
_LONGEST_KEY = 255
#: The reply to feedback gives the probabilities of this many classes.
_MOST_SHOWN = 100

_TEXT, _LABEL = {"type": "string"}, {"type": ["string", "number", "boolean"]}
_READS = {
    "/health": "Whether the server is up",
    "/model": "The model's identity, columns, classes and rows",
    "/recent": "Recent accuracy, confidence, abstentions and drift",
    "/metrics": "Metrics, as Prometheus text",
}


class _Routes:
    def __init__(self, served: Served) -> None:
        self.served, self.settings, self.monitoring = served, served.settings, Monitoring(served)

    def is_quick(self, query: Query) -> bool:
        is_plain = not (query.min_familiarity or self.settings.policy.min_familiarity)
        return self.served.is_quick and is_plain and len(query.rows) <= _QUICK_ROWS

    def predict(self, query: Query, request: Request) -> Any:
        policy = query.under(self.settings.policy)
        found = answers.predictions(self.served.model, query.rows, policy)
        if query.monitor:
            found = map(self.monitoring.observe, query.rows, found)
        return {"predictions": answers.packed(found)}

    def explain(self, question: Question, request: Request) -> Any:
        return answers.packed(answers.explanations(self.served.model, question))

    def change(self, action: Action, feedback: Feedback, request: Request) -> Any:
        if not self.settings.learns:
            raise HTTPException(403, "This server is read-only. Start it with --learn.")
        key = bare_key(request.headers.get("idempotency-key", "")) or None
        if key and len(key) > _LONGEST_KEY:
            raise HTTPException(400, f"Give an Idempotency-Key of up to {_LONGEST_KEY} characters.")
        before, done = self.served.model, self.served.change(action, feedback, key)
        if not done["repeated"]:
            self.monitoring.changed(before, action, feedback)
        # The change is made, so its answer must not be refused as too large.
        policy = answers.Policy(top=_MOST_SHOWN).under(self.settings.policy)
        found = list(answers.predictions(self.served.model, feedback.rows, policy))
        return {"action": action, "rows": len(feedback.rows), **done, "predictions": found}

    async def health(self, request: Request) -> Response:
        return web.json_response({"status": "stale" if self.served.problem else "ok"})

    def model(self) -> Record:
        served, model = self.served, self.served.model
        shown, rows = model.model_.shown, model.model_.counts.weights
        return {
            "id": model.identity_,
            "trained": model.trained_,
            "changed": model.changed_,
            "estimator": type(model).__name__,
            "target": model.model_.schema.target,
            "rows": model.model_.n_rows,
            "classes": {str(label): rows[at] for at, label in shown.items()},
            "columns": model.kinds_,
            "learns": self.settings.learns,
            "pending": served.n_pending,
            "notes": [*model.notes_, *filter(None, [served.problem, served.refusal])],
        }

    def metrics(self, request: Request) -> Response:
        return Response(generate_latest(self.monitoring.registry), media_type=CONTENT_TYPE_LATEST)

    def page(self, request: Request) -> Response:
        model, name = self.served.model, self.served.path.name
        values: Record = {"name": name, "model": model, "settings": self.settings}
        values["inputs"] = answers.input_names(model.model_.schema)
        values["fields"] = fields(Shareable(model.model_), model.rank_columns())
        return web.page_response(render("try.html", "deciban.serve", **values))


def model_application(served: Served) -> ASGIApp:
    own = _Routes(served)
    posted: dict[str, ASGIApp] = {
        "/predict": web.Endpoint(Query, own.predict, own.is_quick),
        "/explain": web.Endpoint(Question, own.explain, most_bytes=answers.MOST_EXPLAINED_BYTES),
        "/learn": web.Endpoint(Feedback, partial(own.change, "learn")),
        "/forget": web.Endpoint(Feedback, partial(own.change, "forget")),
    }
    routes = [
        *(Route(path, endpoint, methods=["POST"]) for path, endpoint in posted.items()),
        Route("/health", own.health),
        Route("/model", lambda _: web.json_response(own.model())),
        Route("/recent", lambda _: web.json_response(own.monitoring.recent())),
        Route("/openapi.json", lambda _: web.json_response(_openapi(served.model, own.settings))),
        Route("/metrics", own.metrics),
        Route("/", own.page),
    ]
    return own.monitoring.timing(web.application(*routes), {route.path for route in routes})


def _like(example: Any) -> Record:
    """The schema of a part of an answer, from an example. Classes may be added at any time."""
    if isinstance(example, dict):
        return _object(**{name: _like(part) for name, part in example.items()})
    if isinstance(example, list):
        return {"type": "array", "items": _like(example[0]) if example else _LABEL}
    return {"type": "number"} if isinstance(example, float) else _LABEL


def _object(**properties: Any) -> Record:
    return {"type": "object", "properties": properties}


def _json(description: str, schema: Any) -> Record:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _post(summary: str, body: type, answer: Any, row: Any, **fields: Any) -> Record:
    (schema,) = msgspec.json.schema(body)["$defs"].values()
    for name, more in (fields | {"rows": {"items": row}}).items():
        schema["properties"][name] |= more
    refusal = _json("The cause and the remedy", _object(error=_TEXT))
    responses = {"200": _json(summary, answer), "4XX": refusal, "507": refusal}
    request = {"required": True, **_json(summary, schema)}
    return {"post": {"summary": summary, "requestBody": request, "responses": responses}}


def _openapi(model: Estimator, settings: Settings) -> Record:
    schema, classes, kinds = model.model_.schema, [*model.model_.shown.values()], model.kinds_
    inputs, names = answers.input_names(schema), [str(label) for label in classes]
    # Any cell may be written as in a file. One that cannot be read is an error of its row.
    any_row, row = msgspec.json.schema(answers.Row), {"$ref": "#/components/schemas/Row"}
    cell = any_row["additionalProperties"]
    cells = {name: cell | {"description": f"A {kinds.get(name, 'number')}."} for name in inputs}
    example = answers.trial(model, answers.Policy())
    record = _like(example | {"set": []})
    maybe = {"anyOf": [record["properties"]["prediction"], {"type": "null"}]}
    record["properties"] |= {"prediction": maybe, "reason": _TEXT, "error": _TEXT}
    predictions = {"type": "array", "items": record}
    escaped = "|".join(re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", name) for name in names)
    pattern = f"^({escaped})=(0|1|0[.][0-9]+)$"
    one_class = {"propertyNames": {"enum": names}, "minProperties": 1, "maxProperties": 1}
    policy = {"cut": one_class | {"pattern": pattern}}
    needs = dict.fromkeys(OF_CLASSES, "decide") | {"coverage": "predict_set"}
    policy |= {name: {"enum": [None, 0]} for name, x in needs.items() if not hasattr(model, x)}
    sides = {name: {"enum": [*classes, None]} for name in ("label", "against")}
    paths = {
        "/predict": _post("Predict rows", Query, _object(predictions=predictions), row, **policy),
        "/explain": _post("Explain rows", Question, _like([{}]), row, **sides),
    }
    needed = [] if schema.related else inputs
    whole = row | {"required": needed, "examples": [dict.fromkeys(needed)]}
    # The classes are no `enum`, since one may be sent in another spelling, as "1" for 1.
    labels = {"examples": [[example["prediction"]]], "description": listing(names, 100)}
    done = _object(repeated={"type": "boolean"}, notes=_like([]), predictions=predictions)
    key = {"name": "Idempotency-Key", "in": "header", "schema": _TEXT | {"maxLength": _LONGEST_KEY}}
    for action in ("learn", "forget") if settings.learns else ():
        paths[f"/{action}"] = _post(f"{action.title()} rows", Feedback, done, whole, labels=labels)
        paths[f"/{action}"]["post"]["parameters"] = [key]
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
            "schemas": {"Row": any_row | {"properties": cells}},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
