"""What a server has done, for Prometheus."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from deciban.serve.served import Served

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)


class Metrics:
    def __init__(self, served: Served) -> None:
        self.registry = registry = CollectorRegistry()
        self.predictions = Counter(
            "deciban_predictions", "Rows, by the class answered.", ["label"], registry=registry
        )
        self.feedback = Counter(
            "deciban_feedback_rows", "Rows learned or forgotten.", ["action"], registry=registry
        )
        self._seconds = Histogram(
            "deciban_request_seconds",
            "The time to answer a request.",
            ["path", "status"],
            registry=registry,
            buckets=_SECONDS,
        )
        rows = Gauge("deciban_model_rows", "Rows that the model holds.", registry=registry)
        rows.set_function(lambda: served.model.model_.n_rows)
        pending = Gauge("deciban_pending_changes", "Changes not yet saved.", registry=registry)
        pending.set_function(lambda: served.n_pending)
        ProcessCollector(registry=registry)

    def timing(self, app: ASGIApp, paths: set[str]) -> ASGIApp:
        """The application, timed. Unknown paths share a label, or they would fill the memory."""

        async def timed(scope: Scope, receive: Receive, send: Send) -> None:
            start, path = time.perf_counter(), scope["path"] if scope["path"] in paths else "other"

            async def sending(message: Message) -> None:
                if "status" in message:
                    seconds = time.perf_counter() - start
                    self._seconds.labels(path, message["status"]).observe(seconds)
                await send(message)

            await app(scope, receive, sending)

        return timed
