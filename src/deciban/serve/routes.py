"""The routes of `deciban serve`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from deciban.report.fields import fields
from deciban.report.page import render
from deciban.serve import answers, openapi, web
from deciban.serve.feedback import Action, Feedback
from deciban.serve.journal import JournalError
from deciban.serve.metrics import Metrics
from deciban.serve.served import KeyReused, Served

#: A smaller body is answered sooner than it could be handed to a thread.
_QUICK_BYTES = 2048
_LONGEST_KEY = 255


@dataclass(frozen=True)
class Settings:
    """What the operator chose. A request may give its own minimums."""

    min_confidence: float = 0.0
    min_familiarity: float = 0.0
    new_classes: bool = False
    has_token: bool = False


class _Routes:
    def __init__(self, served: Served, settings: Settings) -> None:
        self.served, self.settings, self.metrics = served, settings, Metrics(served)

    def predict(self, body: bytes) -> Any:
        query = web.decoded(body, answers.Query)
        for name in ("min_confidence", "min_familiarity"):
            if getattr(query, name) is None:
                setattr(query, name, getattr(self.settings, name))
        found = answers.predictions(self.served.model, query)
        for answer in found:
            label = answer["prediction"]
            self.metrics.predictions.labels("" if label is None else label).inc()
        return {"predictions": found}

    def explain(self, body: bytes) -> Any:
        return answers.explanations(self.served.model, web.decoded(body, answers.Question))

    async def change(self, action: Action, request: Request) -> Response:
        if self.served.journal is None:
            raise HTTPException(403, "This server is read-only. Start it with --learn.")
        key = request.headers.get("idempotency-key") or None
        if key and len(key) > _LONGEST_KEY:
            raise HTTPException(400, f"Give an Idempotency-Key of up to {_LONGEST_KEY} characters.")
        feedback = web.decoded(await web.body_of(request), Feedback)
        change = partial(self.served.change, action, feedback, key, self.settings.new_classes)
        try:
            answer = await run_in_threadpool(change)
        except KeyReused as error:
            raise HTTPException(409, str(error)) from None
        except JournalError as error:
            raise HTTPException(507, f"Nothing was changed. {error}") from None
        self.metrics.feedback.labels(action).inc(0 if answer["repeated"] else answer["rows"])
        return web.json_response(answer)

    async def health(self, request: Request) -> Response:
        return web.json_response({"status": "stale" if self.served.problem else "ok"})

    def model(self, request: Request) -> Response:
        model = self.served.model
        rows = zip(map(str, model.model_.shown.values()), model.class_count_.tolist(), strict=True)
        return web.json_response(
            {
                "estimator": type(model).__name__,
                "target": model.model_.schema.target,
                "rows": model.model_.n_rows,
                "classes": dict(rows),
                "columns": model.kinds_,
                "learns": self.served.journal is not None,
                "pending": self.served.n_pending,
                "notes": [*model.notes_, *filter(None, [self.served.problem])],
            }
        )

    def openapi(self, request: Request) -> Response:
        flags = self.served.journal is not None, self.settings.new_classes, self.settings.has_token
        return web.json_response(openapi.document(self.served.model, *flags))

    def exposition(self, request: Request) -> Response:
        return Response(generate_latest(self.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    def page(self, request: Request) -> Response:
        model, name = self.served.model.model_, self.served.path.name
        values = {"name": name, "target": model.schema.target, "fields": fields(model)}
        values["predicts"] = self.served.model.predicts
        # The form leaves out the columns that give no evidence, but a whole row has them.
        blank = dict.fromkeys(column.name for column in model.schema.used)
        return web.page_response(render("try.html", "deciban.serve", blank=blank, **values))


def _answering(answer: Callable[[bytes], Any]) -> web.Handler:
    async def handler(request: Request) -> Response:
        body = await web.body_of(request)
        found = answer(body) if len(body) < _QUICK_BYTES else await run_in_threadpool(answer, body)
        return web.json_response(found)

    return handler


def model_application(served: Served, settings: Settings) -> ASGIApp:
    own = _Routes(served, settings)
    routes = [
        Route("/predict", _answering(own.predict), methods=["POST"]),
        Route("/explain", _answering(own.explain), methods=["POST"]),
        Route("/learn", partial(own.change, "learn"), methods=["POST"]),
        Route("/forget", partial(own.change, "forget"), methods=["POST"]),
        Route("/health", own.health),
        Route("/model", own.model),
        Route("/openapi.json", own.openapi),
        Route("/metrics", own.exposition),
        Route("/", own.page),
    ]
    return own.metrics.timing(web.application(routes), {route.path for route in routes})
