"""The page, and what it calls. Every answer is the whole state of the page."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from msgspec import Struct
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from deciban.display.html import render
from deciban.errors import DecibanError
from deciban.serve import web
from deciban.serve.label.background import Background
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
        self.dataset, self._last_id = background.labels.dataset, ""

    def position(self, key: str | None) -> int:
        try:
            return self.dataset.positions[int(key or "")]
        except (KeyError, ValueError):
            raise DecibanError("There is no such row. Load the page again.") from None

    def _once(self, change: Callable[[Any], object], asked: View) -> None:
        with self.labels.changed:
            if asked.id != self._last_id:
                if isinstance(asked, Move) and asked.step != self.labels.last_step:
                    error = "This page was behind the labels on disk, and has caught up."
                    raise HTTPException(409, error)
                change(asked)
                self._last_id = asked.id or ""

    def change(self, change: Callable[[Any], object], asked: View) -> dict[str, Any]:
        """Make a change once, and then show the row that it calls for."""
        key = asked.then if isinstance(asked, Answer) else asked.row
        row = None if key is None else self.position(key)
        self._once(change, asked)
        return self.state(asked.queue, row)

    def undo(self, asked: Move) -> dict[str, Any]:
        """After a label is undone, its row is shown again."""
        self._once(lambda _: self.labels.undo(), asked)
        if (step := self.labels.undone[-1]).action != "answer":
            return self.show(asked)
        return self.state(asked.queue, self.dataset.positions[step.key])

    def show(self, asked: View) -> dict[str, Any]:
        return self.state(asked.queue, None if asked.row is None else self.position(asked.row))

    def find(self, asked: Search) -> dict[str, Any]:
        """The labelled rows that match, with the latest first."""
        with self.labels.changed:
            of_row, order = dict(self.labels.of_row), dict(reversed(self.labels.answers.items()))
        matches = self.dataset.matching(asked.words)
        rows = [r for r in order | of_row if matches[r] and r in of_row]
        rows = [row for row in rows if asked.label in (None, of_row[row])]
        listed = [
            {"key": str(self.dataset.keys[row]), "number": row + 1, "label": of_row[row]}
            | {"text": self._excerpt(row)}
            for row in rows[asked.start :][:_FOUND_AT_ONCE]
        ]
        return {"total": len(rows), "rows": listed, "at_once": _FOUND_AT_ONCE}

    def state(self, queue: Queue, row: int | None = None) -> dict[str, Any]:
        """Everything on the page, with this row or else the first of the queue.

        `next` is the row to show the moment that this one is answered.
        """
        labels, measured = self.labels, self.background.measured
        with labels.changed:
            skipped, suspects, names = labels.skipped, self._suspects(), labels.classes
            turn, following = len(labels.moves) + 1, None
            shown = None if row is None else (row, "again")
            if queue == "unlabelled":
                shown = shown or self._next_unlabelled(turn, {*skipped})
                following = shown and self._next_unlabelled(turn + 1, {*skipped, shown[0]})
            elif not shown and (waiting := suspects if queue == "suspects" else skipped):
                shown = waiting[0], queue
            label = labels.of_row.get(shown[0]) if shown else None
            classes = [
                {"name": x, "description": labels.described.get(x, ""), "rows": labels.counts[x]}
                for x in names
            ]
            n_seen = len(labels.of_row) + sum(row not in labels.of_row for row in skipped)
            n_left, accuracy = self.dataset.n_rows - n_seen, measured.accuracy
            queues = {"unlabelled": n_left, "suspects": len(suspects), "skipped": len(skipped)}
            found = {
                "step": labels.last_step,
                "can_redo": bool(labels.undone),
                "classes": classes,
                "labelled": len(labels.of_row),
                "queues": queues,
                "measuring": measured.work.version != labels.version,
                "accuracy": accuracy and accuracy._asdict(),
                "is_current": accuracy and accuracy.version == labels.version,
                "curve": measured.curve,
                "fewest_measured": FEWEST_MEASURED,
                "problems": list(self.background.problems.values()),
            }
        return found | {
            "row": shown and self._card(*shown, label, names),
            "next": following and self._card(*following, None, names),
        }

    def _suspects(self) -> list[int]:
        now, measured = self.labels.of_row, self.background.measured
        then, reviewed = measured.work.labels, self.labels.reviewed
        return [r for r in measured.suspects if r not in reviewed and now.get(r) == then[r]]

    def _next_unlabelled(self, turn: int, passed: set[int]) -> tuple[int, str] | None:
        of_row, shuffled = self.labels.of_row, self.dataset.shuffled
        # Labels from the file are no fair sample, and a first estimate should not wait for one.
        first = set(shuffled[:FEWEST_MEASURED].tolist()) - of_row.keys() - passed
        is_behind = first and len(self.dataset.given) >= RANDOM_EVERY * FEWEST_MEASURED
        chosen = self.background.round.chosen if turn % RANDOM_EVERY and not is_behind else ()
        for why, rows in (("chosen", chosen), ("random", shuffled)):
            for row in map(int, rows):
                if row not in of_row and row not in passed:
                    return row, why
        return None

    def _is_text(self, name: str) -> bool:
        return name in self.dataset.schema and self.dataset.schema[name].stored == "text"

    def _excerpt(self, row: int) -> str:
        """The start of a row's cells, with its texts first."""
        cells = sorted(self.dataset.cells(row).items(), key=lambda x: not self._is_text(x[0]))
        text = " · ".join(cell for _, cell in cells if cell)
        return text[:_LONGEST_EXCERPT] + "…" * (len(text) > _LONGEST_EXCERPT)

    def _card(self, row: int, why: str, label: str | None, classes: list[str]) -> dict[str, Any]:
        # The latest model has learned a labelled row, so its opinion of that is worthless.
        doubt = self.background.measured.suspects.get(row)
        suggestion = doubt if label else self.background.suggestion(row)
        explanation, cells = suggestion.explanation if suggestion else None, []
        for name, cell in self.dataset.cells(row).items():
            pieces = explanation.texts.get(name) if explanation else None
            if cell and len(cell) > _LONGEST_CELL:
                cell, pieces = f"{cell[:_LONGEST_CELL]}… ({len(cell):,} characters in all)", None
            is_text = self._is_text(name)
            cells.append({"column": name, "text": cell, "is_text": is_text, "pieces": pieces})
        shares = suggestion.probabilities if suggestion else {}
        suggested = [(c, shares[key]) for c in classes if (key := label_key(c)) in shares]
        return {
            # JavaScript's numbers are too short for it.
            "key": str(self.dataset.keys[row]),
            "number": row + 1,
            "why": why,
            "label": label,
            "cells": cells,
            "suggestions": sorted(suggested, key=lambda pair: -pair[1]),
            "explanation": explanation and explanation.to_json(_MOST_EVIDENCE),
        }


def label_application(background: Background, notes: list[str]) -> Starlette:
    own, labels = _Page(background), background.labels
    values = {"dataset": own.dataset, "notes": notes, "random_every": RANDOM_EVERY}
    page = render("label.html", "deciban.serve.label", background=background, **values)

    async def home(request: Request) -> Response:
        return web.page_response(page)

    def post(path: str, shape: type[Any], work: Callable[[Any], Any]) -> Route:
        return Route(path, web.Endpoint(shape, lambda asked, _: work(asked)), methods=["POST"])

    changes: dict[str, tuple[type[View], Callable[[Any], object]]] = {
        "/label": (Answer, lambda x: labels.give(own.position(x.row), x.label, x.new)),
        "/redo": (Move, lambda _: labels.redo()),
        "/rename": (Renaming, lambda x: labels.rename(x.name, x.to)),
        "/add": (Class, lambda x: labels.describe(x.name, x.description, is_new=True)),
        "/describe": (Class, lambda x: labels.describe(x.name, x.description)),
        "/remove": (Class, lambda x: labels.remove(x.name)),
    }
    return web.application(
        [
            Route("/", home),
            post("/state", View, own.show),
            post("/find", Search, own.find),
            post("/undo", Move, own.undo),
            post("/save", View, lambda asked: {"saved": background.save()} | own.show(asked)),
            *(post(path, shape, partial(own.change, x)) for path, (shape, x) in changes.items()),
        ]
    )
