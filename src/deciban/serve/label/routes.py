"""The page, and what it calls. Every answer is the whole state of the page."""

from collections.abc import Callable
from typing import Any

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
from deciban.serve.label.desk import Queue, state
from deciban.serve.label.labels import StoreError
from deciban.serve.label.teacher import RANDOM_EVERY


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
    labels, pile = background.labels, background.labels.pile
    page = render(
        "label.html",
        "deciban.serve.label",
        pile=pile,
        notes=notes,
        background=background,
        random_every=RANDOM_EVERY,
    )

    def position(key: str | None) -> int:
        try:
            return pile.positions[int(key or "")]
        except (KeyError, ValueError):
            raise DecibanError(f"{pile.name} has no such row. Load the page again.") from None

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
