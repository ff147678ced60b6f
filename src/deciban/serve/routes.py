"""The routes of `deciban serve`."""

from functools import partial
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from deciban.display.html import render
from deciban.report.fields import fields
from deciban.serve import answers, openapi, web
from deciban.serve.answers import Query, Question
from deciban.serve.feedback import Feedback
from deciban.serve.journal import Action, bare_key
from deciban.serve.monitoring import Monitoring, scores
from deciban.serve.served import Served

#: So few rows are answered sooner than they could be handed to a thread.
_QUICK_ROWS = 4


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
            found = self.monitoring.observed(query.rows, found)
        return {"predictions": answers.packed(found)}

    def explain(self, question: Question, request: Request) -> Any:
        return answers.packed(answers.explanations(self.served.model, question))

    def change(self, action: Action, feedback: Feedback, request: Request) -> Any:
        if not self.settings.learns:
            raise HTTPException(403, "This server is read-only. Start it with --learn.")
        key = bare_key(request.headers.get("idempotency-key", "")) or None
        if key and len(key) > openapi.LONGEST_KEY:
            error = f"Give an Idempotency-Key of up to {openapi.LONGEST_KEY} characters."
            raise HTTPException(400, error)
        before, done = self.served.model, self.served.change(action, feedback, key)
        if not done["repeated"]:
            self.monitoring.feedback.labels(action).inc(len(feedback.rows))
            self.monitoring.scored.extend(scores(before, feedback) if action == "learn" else ())
        # The change is made, so its answer must not be refused as too large.
        policy = answers.Policy(top=openapi.MOST_SHOWN).under(self.settings.policy)
        found = list(answers.predictions(self.served.model, feedback.rows, policy))
        return {"action": action, "rows": len(feedback.rows), **done, "predictions": found}

    async def health(self, request: Request) -> Response:
        return web.json_response({"status": "stale" if self.served.problem else "ok"})

    def model(self, request: Request) -> Response:
        served, model = self.served, self.served.model
        shown, rows = model.model_.shown, model.model_.counts.weights
        return web.json_response(
            {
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
        )

    def recent(self, request: Request) -> Response:
        return web.json_response(self.monitoring.recent())

    def openapi(self, request: Request) -> Response:
        return web.json_response(openapi.document(self.served.model, self.settings))

    def metrics(self, request: Request) -> Response:
        return Response(generate_latest(self.monitoring.registry), media_type=CONTENT_TYPE_LATEST)

    def page(self, request: Request) -> Response:
        model, name = self.served.model, self.served.path.name
        values = {"name": name, "model": model, "settings": self.settings}
        inputs, shown = answers.input_names(model.model_.schema), fields(model.model_)
        page = render("try.html", "deciban.serve", inputs=inputs, fields=shown, **values)
        return web.page_response(page)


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
        Route("/model", own.model),
        Route("/recent", own.recent),
        Route("/openapi.json", own.openapi),
        Route("/metrics", own.metrics),
        Route("/", own.page),
    ]
    return own.monitoring.timing(web.application(routes), {route.path for route in routes})
