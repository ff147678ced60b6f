"""The page, and what it calls. Every answer is the whole state of the page."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from msgspec import Struct
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.routing import Route

from deciban.display.html import render
from deciban.display.wording import visible
from deciban.errors import DecibanError
from deciban.serve import web
from deciban.serve.label.background import Background
from deciban.serve.label.labels import Work
from deciban.serve.label.learner import FEWEST_MEASURED, RANDOM_EVERY
from deciban.tables import label_key

Queue = Literal["unlabelled", "suspects", "skipped"]

_LONGEST_CELL, _MOST_EVIDENCE = 20_000, 50
_FOUND_AT_ONCE, _LONGEST_EXCERPT = 10, 120


class View(Struct, kw_only=True, forbid_unknown_fields=True):
    """The queue that the page is on, and the key of the row to show if it is not the next."""

    queue: Queue = "unlabelled"
    row: str | None = None
    #: The page's own name for a change. If the reply is lost, it sends the same again.
    id: str | None = None


class Move(View, kw_only=True):
    """`step` is the last that the page knows of, so that a tab that is behind changes nothing."""

    step: int


class Answer(Move, kw_only=True):
    """A label for `row`, or None to skip it. `new` adds the class. `then` is the row now shown."""

    label: str | None
    new: bool = False
    then: str | None = None


class Class(View, kw_only=True):
    name: str
    description: str = ""


class Renaming(Move, kw_only=True):
    name: str
    to: str


class Search(View, kw_only=True):
    """Labelled rows that have some words, or a row's number, and perhaps a label."""

    words: str = ""
    label: str | None = None
    start: int = 0


class _Page:
    def __init__(self, background: Background) -> None:
        self.background, self.labels = background, background.labels
        self.dataset = background.labels.dataset
        #: The id of the last change, and the row that it gave.
        self._last: tuple[str, int | None] = "", None

    def position(self, key: str | None) -> int:
        try:
            return self.dataset.positions[int(key or "")]
        except (KeyError, ValueError):
            raise DecibanError("There is no such row. Load the page again.") from None

    def change(self, change: Callable[[Any], int | None], asked: View) -> dict[str, Any]:
        """Make a change once. Then show the row that it gives, or else the one that is wanted."""
        key = asked.then if isinstance(asked, Answer) else asked.row
        wanted = None if key is None else self.position(key)
        with self.labels.file.lock:
            if asked.id != self._last[0]:
                if isinstance(asked, Move) and asked.step != self.labels.work.last_step:
                    error = "This page was behind the labels on disk, and has caught up."
                    raise HTTPException(409, error)
                self._last = asked.id or "", change(asked)
            row = self._last[1]
        return self.state(asked.queue, wanted if row is None else row)

    def show(self, asked: View) -> dict[str, Any]:
        return self.state(asked.queue, None if asked.row is None else self.position(asked.row))

    def find(self, asked: Search) -> dict[str, Any]:
        """The labelled rows that match, with the latest first."""
        labels, matches = self.labels.work.labels, self.dataset.matching(asked.words)
        rows = [r for r in reversed(labels) if matches[r] and asked.label in (None, labels[r])]
        shown = rows[asked.start :][:_FOUND_AT_ONCE]
        listed = [self._named(row, labels[row]) | {"text": self._excerpt(row)} for row in shown]
        return {"total": len(rows), "rows": listed, "at_once": _FOUND_AT_ONCE}

    def state(self, queue: Queue, row: int | None = None) -> dict[str, Any]:
        """Everything on the page, with this row or else the first of the queue.

        `next` is the row to show the moment that this one is answered.
        """
        work, measured = self.labels.work, self.background.measured
        unchanged = (r for r in measured.suspects if work.labels.get(r) == measured.work.labels[r])
        waiting = {"suspects": [r for r in unchanged if r not in work.reviewed]}
        waiting["skipped"] = list(work.skipped)
        shown, following = None if row is None else (row, "again"), None
        if queue == "unlabelled":
            shown = shown or self._next_unlabelled(work)
            following = shown and self._next_unlabelled(work, shown[0])
        elif not shown and waiting[queue]:
            shown = waiting[queue][0], queue
        n_left = self.dataset.n_rows - len(work.labels | work.skipped)
        return {
            "step": work.last_step,
            "can_redo": bool(work.undone),
            "classes": [
                {"name": x, "description": work.described.get(x, ""), "rows": work.counts[x]}
                for x in work.classes
            ],
            "labelled": len(work.labels),
            "queues": {"unlabelled": n_left} | {name: len(x) for name, x in waiting.items()},
            "measuring": measured.work is not work,
            "accuracy": measured.accuracy and measured.accuracy._asdict(),
            "is_current": measured.accuracy and measured.accuracy.version == work.version,
            "curve": measured.curve,
            "fewest_measured": FEWEST_MEASURED,
            "problems": list(self.background.problems.values()),
            "row": shown and self._card(work, *shown),
            "next": following and self._card(work, *following),
        }

    def _next_unlabelled(self, work: Work, *before: int) -> tuple[int, str] | None:
        """The row to ask about, and why, once those `before` it are answered."""
        seen, shuffled = {*work.labels, *work.skipped, *before}, self.dataset.shuffled
        is_random = (len(work.moves) + len(before) + 1) % RANDOM_EVERY == 0
        # Labels from the file are no fair sample, and a first estimate should not wait for one.
        if len(self.dataset.given) >= RANDOM_EVERY * FEWEST_MEASURED:
            is_random |= not seen.issuperset(shuffled[:FEWEST_MEASURED].tolist())
        queues = {"chosen": () if is_random else self.background.round.chosen, "random": shuffled}
        left = ((int(row), why) for why, rows in queues.items() for row in rows if row not in seen)
        return next(left, None)

    def _named(self, row: int, label: str | None) -> dict[str, Any]:
        # JavaScript's numbers are too short for the key.
        return {"key": str(self.dataset.keys[row]), "number": row + 1, "label": label}

    def _is_text(self, name: str) -> bool:
        return name in self.dataset.schema and self.dataset.schema[name].stored == "text"

    def _excerpt(self, row: int) -> str:
        """The start of a row's cells, with its texts first."""
        cells = sorted(self.dataset.cells(row).items(), key=lambda x: not self._is_text(x[0]))
        return visible(" · ".join(cell for _, cell in cells if cell), _LONGEST_EXCERPT)

    def _card(self, work: Work, row: int, why: str) -> dict[str, Any]:
        # The latest model has learned a labelled row, so its opinion of that is worthless.
        label, doubt = work.labels.get(row), self.background.measured.suspects.get(row)
        suggestion = doubt if label else self.background.suggestion(row)
        explanation, cells = suggestion.explanation if suggestion else None, []
        for name, cell in self.dataset.cells(row).items():
            pieces = explanation.texts.get(name) if explanation else None
            if cell and len(cell) > _LONGEST_CELL:
                cell, pieces = f"{cell[:_LONGEST_CELL]}… ({len(cell):,} characters in all)", None
            is_text = self._is_text(name)
            cells.append({"column": name, "text": cell, "is_text": is_text, "pieces": pieces})
        shares = suggestion.probabilities if suggestion else {}
        suggested = [(c, shares[key]) for c in work.classes if (key := label_key(c)) in shares]
        return self._named(row, label) | {
            "why": why,
            "cells": cells,
            "suggestions": sorted(suggested, key=lambda pair: -pair[1]),
            "explanation": explanation and explanation.to_json(_MOST_EVIDENCE),
        }


def label_application(background: Background, notes: list[str]) -> Starlette:
    own, labels = _Page(background), background.labels
    values = {"dataset": own.dataset, "notes": notes, "random_every": RANDOM_EVERY}
    page = render("label.html", "deciban.serve.label", background=background, **values)

    def post(path: str, shape: type[Any], work: Callable[[Any], Any]) -> Route:
        return Route(path, web.Endpoint(shape, lambda asked, _: work(asked)), methods=["POST"])

    changes: dict[str, tuple[type[View], Callable[[Any], int | None]]] = {
        "/label": (Answer, lambda x: labels.give(own.position(x.row), x.label, x.new)),
        "/undo": (Move, lambda _: labels.undo()),
        "/redo": (Move, lambda _: labels.redo()),
        "/rename": (Renaming, lambda x: labels.rename(x.name, x.to)),
        "/add": (Class, lambda x: labels.describe(x.name, x.description, is_new=True)),
        "/describe": (Class, lambda x: labels.describe(x.name, x.description)),
        "/remove": (Class, lambda x: labels.remove(x.name)),
    }
    return web.application(
        Route("/", lambda _: web.page_response(page)),
        post("/state", View, own.show),
        post("/find", Search, own.find),
        post("/save", View, lambda asked: {"saved": background.save()} | own.show(asked)),
        *(post(path, shape, partial(own.change, x)) for path, (shape, x) in changes.items()),
    )
