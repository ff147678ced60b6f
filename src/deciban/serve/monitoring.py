"""What a server has done, and how its model has fared of late, for people and for Prometheus."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from statistics import fmean
from typing import Any

import msgspec
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily as Gauge
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from deciban.errors import DecibanError
from deciban.estimators import Estimator
from deciban.serve import answers
from deciban.serve.answers import Record, Row
from deciban.serve.feedback import Feedback
from deciban.serve.served import Served

#: The recent figures are over this many predictions, and as many rows of feedback.
WINDOW = 1000
#: A longer row is left out of the drift, which bounds the window's memory.
_MOST_ROW_BYTES = 1 << 15
#: Between two comparisons with training, rest this many times as long as one took.
_REST, _LONGEST_REST = 50, 60
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)
UNFAIR = "Corrections alone are no fair sample: send right answers back too, or a random share."


class Monitoring:
    def __init__(self, served: Served) -> None:
        self._served, self.registry = served, CollectorRegistry()
        own: dict[str, Any] = {"namespace": "deciban", "registry": self.registry}
        self._predictions = Counter("predictions", "Rows, by the class answered.", ["label"], **own)
        self._errors = Counter("row_errors", "Rows that could not be read.", **own)
        self._feedback = Counter("feedback_rows", "Rows learned or forgotten.", ["action"], **own)
        self._seconds = Histogram(
            "request_seconds", "The time to answer.", ["path", "status"], buckets=_SECONDS, **own
        )
        self._answered = deque[dict[str, float]](maxlen=WINDOW)
        self._scored = deque[dict[str, float]](maxlen=WINDOW)
        self._rows = deque[bytes](maxlen=WINDOW)
        self._drift: Record | None = None
        self._drift_due, self._comparing = 0.0, threading.Lock()
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def observe(self, row: Row, record: Record) -> Record:
        """Count an answer as it passes."""
        if "error" in record:
            self._errors.inc()
            return record
        figures = {"abstentions": float(record["prediction"] is None)}
        # Only classes are counted by name: amounts and lists of tags would fill the memory.
        if (name := str(record["prediction"])) in record.get("probabilities", ()):
            figures["confidence"] = record["probabilities"][name]
        self._predictions.labels(name if "confidence" in figures else "").inc()
        self._answered.append(figures)
        if len(kept := answers.encoded(row)) <= _MOST_ROW_BYTES:
            self._rows.append(kept)
        return record

    def changed(self, before: Estimator, action: str, feedback: Feedback) -> None:
        """Count a change, and score the model from `before` it on the rows that it learned."""
        self._feedback.labels(action).inc(len(feedback.rows))
        rows, measures = feedback.rows if action == "learn" else [], before.answers().measures
        records = answers.predictions(before, rows, answers.Policy())
        for record, label in zip(records, feedback.labels, strict=False):
            # The change is made by now, so a label that only learning can read must not fail it.
            with suppress(DecibanError):
                self._scored += [] if "error" in record else [measures(record, label)]

    def recent(self) -> Record:
        return {
            "predictions": _means(self._answered),
            "feedback": _means(self._scored) | {"note": UNFAIR},
            "drift": self._compared(),
        }

    def _compared(self) -> Record | None:
        """The recent rows beside those of training, if the model has counts to compare with."""
        with self._comparing:
            if self._rows and (started := time.monotonic()) >= self._drift_due:
                model, self._drift = self._served.model, None
                with suppress(DecibanError), answers.noting():
                    rows, schema = map(msgspec.json.decode, self._rows.copy()), model.model_.schema
                    whole = [answers.completed(row, schema)[0] for row in rows]
                    self._drift = model.drift(whole).to_json()
                self._drift_due = started + min(_REST * (time.monotonic() - started), _LONGEST_REST)
            return self._drift

    def collect(self) -> Iterator[Gauge]:
        """The gauges, as Prometheus asks for them."""
        served, drift = self._served, self._compared() or {"columns": ()}
        yield Gauge("deciban_model_rows", "Rows learned.", served.model.model_.n_rows)
        yield Gauge("deciban_pending_changes", "Not yet saved.", served.n_pending)
        for name, window in [("predictions", self._answered), ("feedback", self._scored)]:
            about = f"Over the recent {name}. {UNFAIR * (window is self._scored)}".strip()
            for key, value in _means(window, f"{name}_rows").items():
                yield Gauge(f"deciban_recent_{key}", about, value)
        for name, about in [("psi", "stability index"), ("shifted", "shift, if large and real")]:
            gauge = Gauge(f"deciban_drift_{name}", f"A column's {about}.", labels=["column"])
            for column in drift["columns"]:
                gauge.add_metric([column["column"]], float(column[name]))
            yield gauge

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


def _means(window: deque[dict[str, float]], size: str = "rows") -> dict[str, Any]:
    """The mean of each figure, and under `size` the number of rows."""
    figures = window.copy()
    names = dict.fromkeys(name for one in figures for name in one)
    means = {name: fmean(one[name] for one in figures if name in one) for name in names}
    return {size: len(figures)} | means
