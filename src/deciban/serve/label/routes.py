"""The page, and what it calls. Every answer is the whole state of the page."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Literal

from msgspec import Struct
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from deciban.errors import DecibanError
from deciban.report.page import render
from deciban.serve import web
from deciban.serve.label.background import Background
from deciban.serve.label.labels import StoreError
from deciban.serve.label.learner import FEWEST_MEASURED, RANDOM_EVERY
from deciban.tables import label_key

Queue = Literal["unlabelled", "suspects", "skipped"]

_LONGEST_CELL, _MOST_EVIDENCE = 20_000, 50


@dataclass(frozen=True)
class Asked:
    """A row to show, why, and the label that it has."""

    row: int
    why: str
    label: str | None


def state(background: Background, queue: Queue, row: int | None = None) -> dict[str, Any]:
    """Everything on the page, with this row or else the first of the queue.

    `next` is the row to show the moment that this one is answered.
    """
    labels, measured, dataset = background.labels, background.measured, background.labels.dataset
    with labels.changed:
        skipped, suspects, names = labels.skipped, _suspects(background), labels.classes
        turn, following = len(labels.steps) + 1, None
        shown = None if row is None else Asked(row, "again", labels.of_row.get(row))
        if queue == "unlabelled":
            shown = shown or _next_unlabelled(background, turn, {*skipped})
            following = shown and _next_unlabelled(background, turn + 1, {*skipped, shown.row})
        elif not shown and (waiting := suspects if queue == "suspects" else skipped):
            shown = Asked(waiting[0], queue, labels.of_row.get(waiting[0]))
        classes = [
            {
                "name": name,
                "description": labels.described.get(name, ""),
                "rows": labels.counts[name],
                "removable": labels.is_removable(name),
            }
            for name in names
        ]
        n_left = dataset.n_to_label - len(skipped) - (len(labels.of_row) - len(dataset.given))
        found = {
            "step": labels.last_step,
            "classes": classes,
            "labelled": len(labels.of_row),
            "queues": {"unlabelled": n_left, "suspects": len(suspects), "skipped": len(skipped)},
            "measuring": measured.work is None or measured.work.version != labels.version,
            "accuracy": measured.accuracy and asdict(measured.accuracy),
            "fewest_measured": FEWEST_MEASURED,
            "problems": list(background.problems.values()),
        }
    return found | {
        "row": shown and _card(background, shown, names),
        "next": following and _card(background, following, names),
    }


def _suspects(background: Background) -> list[int]:
    labels, measured = background.labels, background.measured
    then, reviewed = measured.work.labels if measured.work else {}, labels.reviewed
    return [r for r in measured.suspects if r not in reviewed and labels.of_row.get(r) == then[r]]


def _next_unlabelled(background: Background, turn: int, passed: set[int]) -> Asked | None:
    labels = background.labels
    # Labels from the file are no fair sample, and a first estimate should not wait long for one.
    first = set(labels.dataset.shuffled[:FEWEST_MEASURED].tolist()) - labels.of_row.keys() - passed
    is_behind = first and len(labels.dataset.given) >= RANDOM_EVERY * FEWEST_MEASURED
    chosen = background.round.chosen if turn % RANDOM_EVERY and not is_behind else ()
    for why, rows in (("chosen", chosen), ("random", labels.dataset.shuffled)):
        for row in map(int, rows):
            if row not in labels.of_row and row not in passed:
                return Asked(row, why, None)
    return None


def _card(background: Background, asked: Asked, classes: list[str]) -> dict[str, Any]:
    row, dataset = asked.row, background.labels.dataset
    # The latest model has learned a labelled row, so its opinion of that is worthless.
    suggestion = (
        background.measured.suspects.get(row) if asked.label else background.suggestion(row)
    )
    explanation = suggestion.explanation if suggestion else None
    texts = {column.name for column in dataset.schema.columns if column.stored == "text"}
    cells = []
    for name, cell in dataset.cells(row).items():
        pieces = explanation.texts.get(name) if explanation else None
        if cell and len(cell) > _LONGEST_CELL:
            cell, pieces = f"{cell[:_LONGEST_CELL]}… ({len(cell):,} characters in all)", None
        cells.append({"column": name, "text": cell, "is_text": name in texts, "pieces": pieces})
    probabilities = suggestion.probabilities if suggestion else {}
    suggested = [(c, probabilities[key]) for c in classes if (key := label_key(c)) in probabilities]
    return {
        # JavaScript's numbers are too short for it.
        "key": str(dataset.keys[row]),
        "number": row + 1,
        "why": asked.why,
        "label": asked.label,
        "cells": cells,
        "suggestions": sorted(suggested, key=lambda pair: -pair[1]),
        "explanation": explanation and explanation.to_json(_MOST_EVIDENCE),
    }


class View(Struct, kw_only=True, forbid_unknown_fields=True):
    """The queue that the page is on, and the key of its row."""

    queue: Queue = "unlabelled"
    row: str | None = None


class Undo(View, kw_only=True):
    """`step` is the last that the page knows of, so a retry or a second tab does nothing twice."""

    step: int


class Answer(Undo, kw_only=True):
    """A label, or None to skip. `new` adds its class first. `then` is the row now shown."""

    label: str | None
    new: bool = False
    then: str | None = None


class Class(View, kw_only=True):
    name: str
    description: str = ""


def label_application(background: Background, notes: list[str]) -> Starlette:
    labels, dataset = background.labels, background.labels.dataset
    page = render(
        "label.html",
        "deciban.serve.label",
        dataset=dataset,
        notes=notes,
        background=background,
        random_every=RANDOM_EVERY,
    )

    def position(key: str | None) -> int:
        try:
            return dataset.positions[int(key or "")]
        except (KeyError, ValueError):
            raise DecibanError(f"{dataset.name} has no such row. Load the page again.") from None

    def check_step(asked: Undo) -> None:
        if asked.step != labels.last_step:
            raise HTTPException(409, "This page was behind the labels on disk, and has caught up.")

    def show(asked: View) -> dict[str, Any]:
        return state(background, asked.queue, None if asked.row is None else position(asked.row))

    def label(asked: Answer) -> dict[str, Any]:
        with labels.changed:
            check_step(asked)
            row, then = position(asked.row), None if asked.then is None else position(asked.then)
            labels.give(row, labels.add(asked.label or "", "") if asked.new else asked.label)
        return state(background, asked.queue, then)

    def undo(asked: Undo) -> dict[str, Any]:
        with labels.changed:
            check_step(asked)
            row = labels.undo().row
        return state(background, asked.queue, row)

    def changing(change: Callable[[Class], object]) -> Callable[[Class], dict[str, Any]]:
        def changed(asked: Class) -> dict[str, Any]:
            with labels.changed:
                change(asked)
            return show(asked)

        return changed

    async def home(request: Request) -> Response:
        return web.page_response(page)

    return web.application(
        [
            Route("/", home),
            _post("/state", View, show),
            _post("/label", Answer, label),
            _post("/undo", Undo, undo),
            _post("/add", Class, changing(lambda c: labels.add(c.name, c.description))),
            _post("/describe", Class, changing(lambda c: labels.describe(c.name, c.description))),
            _post("/remove", Class, changing(lambda c: labels.remove(c.name))),
            _post("/save", View, lambda asked: {"saved": background.save()} | show(asked)),
        ]
    )


def _post(path: str, shape: type[web.Shape], work: Callable[[web.Shape], Any]) -> Route:
    async def answer(request: Request) -> Response:
        asked = web.decoded(await web.body_of(request), shape)
        try:
            return web.json_response(await run_in_threadpool(work, asked))
        except StoreError as error:
            raise HTTPException(507, f"That was not saved. {error}") from None

    return Route(path, answer, methods=["POST"])
