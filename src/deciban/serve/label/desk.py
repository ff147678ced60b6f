"""What the page shows: the next row of a queue, the classes and the progress."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from deciban.serve.label.background import Background
from deciban.serve.label.teacher import FEWEST_MEASURED, RANDOM_EVERY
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
    labels, measured, pile = background.labels, background.measured, background.labels.pile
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
        n_left = pile.n_to_label - len(skipped) - (len(labels.of_row) - len(pile.given))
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
    first = set(labels.pile.shuffled[:FEWEST_MEASURED].tolist()) - labels.of_row.keys() - passed
    is_behind = first and len(labels.pile.given) >= RANDOM_EVERY * FEWEST_MEASURED
    chosen = background.round.chosen if turn % RANDOM_EVERY and not is_behind else ()
    for why, rows in (("chosen", chosen), ("random", labels.pile.shuffled)):
        for row in map(int, rows):
            if row not in labels.of_row and row not in passed:
                return Asked(row, why, None)
    return None


def _card(background: Background, asked: Asked, classes: list[str]) -> dict[str, Any]:
    row, pile = asked.row, background.labels.pile
    # The latest model has learned a labelled row, so its opinion of that is worthless.
    suggestion = (
        background.measured.suspects.get(row) if asked.label else background.suggestion(row)
    )
    explanation = suggestion.explanation if suggestion else None
    texts = {column.name for column in pile.schema.columns if column.stored == "text"}
    cells = []
    for name, cell in pile.cells(row).items():
        pieces = explanation.texts.get(name) if explanation else None
        if cell and len(cell) > _LONGEST_CELL:
            cell, pieces = f"{cell[:_LONGEST_CELL]}… ({len(cell):,} characters in all)", None
        cells.append({"column": name, "text": cell, "is_text": name in texts, "pieces": pieces})
    probabilities = suggestion.probabilities if suggestion else {}
    suggested = [(c, probabilities[key]) for c in classes if (key := label_key(c)) in probabilities]
    return {
        # JavaScript's numbers are too short for it.
        "key": str(pile.keys[row]),
        "number": row + 1,
        "why": asked.why,
        "label": asked.label,
        "cells": cells,
        "suggestions": sorted(suggested, key=lambda pair: -pair[1]),
        "explanation": explanation and explanation.to_json(_MOST_EVIDENCE),
    }
