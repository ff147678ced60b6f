"""Passes over the rows, a batch at a time and on several threads."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import TypeVar

from deciban.counts import Counts
from deciban.kernels.choice import as_one_of
from deciban.kernels.threads import in_order
from deciban.model.recipe import Recipe
from deciban.model.tagging import by_tag
from deciban.progress import announce
from deciban.tables import Batch, Chunk, Reading, Schema
from deciban.tables.tags import Tags

Result = TypeVar("Result")


def each_batch(
    work: Callable[[Batch], Result],
    reading: Reading,
    threads: int,
    stage: str,
    most_rows: int | None = None,
) -> Iterator[Result]:
    """The result of `work` on each batch, in order."""

    def typed_work(numbered: tuple[int, Chunk]) -> tuple[Result, float | None]:
        number, chunk = numbered
        with as_one_of(round(number / chunk.progress) if chunk.progress else number):
            batch = reading.typed(chunk)
            result = work(batch)
        reading.audit(batch, chunk)
        return result, chunk.progress

    announce(stage, 0.0)
    chunks = reading.chunks()
    if most_rows is not None:
        chunks = (
            c.slice(at, most_rows) for c in chunks for at in range(0, c.n_rows or 1, most_rows)
        )
    first = list(islice(chunks, 2))
    # Starting threads costs more than a small job does.
    threads = threads if len(first) > 1 else 1
    chunks = chain((first.pop(0) for _ in range(len(first))), chunks)
    for result, done in in_order(typed_work, enumerate(chunks, 1), threads):
        announce(stage, done)
        yield result


def counter(schema: Schema, recipe: Recipe) -> Callable[[Batch], Counts]:
    """The function that checks and counts one batch. All training comes down to it."""
    measures = recipe.measures(schema)

    def count(batch: Batch) -> Counts:
        for view in recipe.views:
            view.family.check(schema[view.columns[0]], batch)
        if isinstance(schema.target_kind, Tags):
            batch = by_tag(batch, schema.target_kind, measures)
        return Counts.of(batch, measures)

    return count


def count_rows(reading: Reading, recipe: Recipe, threads: int, stage: str = "Counting") -> Counts:
    """The counts of all the rows."""
    parts = each_batch(counter(reading.schema, recipe), reading, threads, stage)
    total = next(parts, None) or Counts.empty(recipe.measures(reading.schema))
    for part in parts:
        total = total.plus(part, spent=True)
    return total
