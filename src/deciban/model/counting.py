"""Passes over the rows, a batch at a time and on several threads."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, Protocol, TypeVar

import numpy as np

from deciban.counts import Counts, Measure, TokensOf
from deciban.kernels.bags import Bags
from deciban.kernels.threads import in_order, lending, thread_count
from deciban.model.distributions import shifts
from deciban.model.recipe import Recipe
from deciban.model.sample import Sample, draw
from deciban.progress import announce
from deciban.tables import Batch, Chunk, Coded, Notes, Reading, Schema, Source
from deciban.tables.amounts import Amounts
from deciban.tables.tags import EVERY, Tags
from deciban.tables.targets import Wanted

Result = TypeVar("Result")


def each_batch(
    work: Callable[[Batch], Result],
    reading: Reading,
    threads: int,
    stage: str,
    most_rows: int | None = None,
) -> Iterator[Result]:
    """The result of `work` on each batch, in order."""

    def typed_work(chunk: Chunk) -> tuple[Result, float | None]:
        batch = reading.typed(chunk)
        with nullcontext() if pooled > 1 else lending(threads):
            result = work(batch)
        reading.audit(batch, chunk)
        return result, chunk.progress

    announce(stage, 0.0)
    chunks = reading.chunks()
    if most_rows is not None:
        chunks = (part for chunk in chunks for part in _cut(chunk, most_rows))
    first = list(islice(chunks, 2))
    # Starting threads costs more than a small job does.
    pooled = threads if len(first) > 1 else 1
    chunks = chain((first.pop(0) for _ in range(len(first))), chunks)
    for result, done in in_order(typed_work, chunks, pooled):
        announce(stage, done)
        yield result


def _cut(chunk: Chunk, most_rows: int) -> Iterator[Chunk]:
    """Parts of one size, so that no thread waits for another."""
    size = math.ceil(chunk.n_rows / math.ceil(chunk.n_rows / most_rows)) if chunk.n_rows else 1
    return (chunk.slice(at, size) for at in range(0, chunk.n_rows or 1, size))


def by_tag(batch: Batch, kind: Tags, measures: Iterable[Measure[Any]]) -> Batch:
    """Each row once for each of its tags, and once more. Its texts are cut into words only once."""
    matrix, tags = kind.matrix(batch.truth)
    rows, codes = matrix.nonzero()
    rows = np.concatenate([rows, np.arange(batch.n_rows)])
    codes = np.concatenate([codes, np.full(batch.n_rows, len(tags))]).astype(np.int32)
    repeated = replace(batch.take(rows), labels=Coded(codes, [*tags, EVERY]))
    texts = (m for m in measures if isinstance(m, TokensOf) and m.width is None)
    for tokeniser, column in {(measure.tokeniser, measure.column) for measure in texts}:
        split = tokeniser.split(batch, column)
        taken = Bags(split.starts, split.ids, len(split.index)).take(rows)
        repeated.cache[tokeniser, column] = replace(split, ids=taken.ids, starts=taken.starts)
    return repeated


def in_steps(batch: Batch, kind: Amounts, recipe: Recipe | None = None) -> Batch:
    """The rows under the steps of their amounts, less what the recipe's trends add to those."""
    amounts = batch.truth - shifts(recipe.trends if recipe else (), batch)
    values, codes = np.unique(amounts, return_inverse=True)
    steps = kind.classes(Coded(codes.astype(np.int32), values.tolist()), Notes())[1]
    return replace(batch, labels=steps)


def as_counted(batch: Batch, schema: Schema, recipe: Recipe) -> Batch:
    """The rows under the classes that count them."""
    kind = schema.target_kind
    if batch.truth is None or not batch.n_rows:
        return batch
    if isinstance(kind, Tags):
        return by_tag(batch, kind, recipe.measures(schema))
    return in_steps(batch, kind, recipe) if kind and recipe.trends else batch


def count_batch(batch: Batch, schema: Schema, recipe: Recipe) -> Counts:
    """Check and count one batch. All training comes down to it."""
    for view in recipe.views:
        view.family.check(schema[view.columns[0]], batch)
    return Counts.of(as_counted(batch, schema, recipe), recipe.measures(schema))


def fading(n_rows: Any, half_life: float | None) -> Any:
    """What is left of a row's weight after so many more. It never rounds to nothing."""
    return 0.5 ** np.minimum(n_rows / half_life, 200) if half_life else 1.0


def count_in_turn(batch: Batch, schema: Schema, recipe: Recipe) -> Counts:
    """`count_batch`, where each row has faded with those that came after it."""
    if recipe.half_life:
        weights = fading(np.arange(batch.n_rows)[::-1], recipe.half_life)
        batch = replace(
            batch, weights=weights if batch.weights is None else weights * batch.weights
        )
    return count_batch(batch, schema, recipe)


def count_rows(reading: Reading, recipe: Recipe, threads: int) -> Counts:
    """The counts of all the rows."""

    def counted(batch: Batch) -> tuple[Counts, int]:
        return count_in_turn(batch, reading.schema, recipe), batch.n_rows

    parts = each_batch(counted, reading, threads, "Counting")
    total, _ = next(parts, None) or (Counts.empty(recipe.measures(reading.schema)), 0)
    for part, n_rows in parts:
        if recipe.half_life:
            total = total.scaled(fading(n_rows, recipe.half_life))
        total = total.plus(part, spent=True)
    return total


class Passes(Protocol):
    """What training needs of the rows, whether they are on this machine or on a cluster."""

    @property
    def schema(self) -> Schema: ...

    def under(self, schema: Schema) -> "Passes":
        """Passes over the same rows, read with another schema."""

    def count(self, recipe: Recipe) -> Counts:
        """The counts of all the rows."""

    def sample(self, seed: int, wanted: Wanted = "labelled") -> Sample | None:
        """A sample of the `wanted` rows, if there are any."""


@dataclass(frozen=True)
class LocalPasses:
    """Passes over a source, on threads. `spelled` gives labels the form of a model's classes."""

    read: Callable[..., Reading]
    schema: Schema
    threads: int
    spelled: Callable[[list[Any]], list[Any]] = list

    @classmethod
    def over(
        cls, source: Source, schema: Schema, notes: Notes, n_jobs: int | None, **options: Any
    ) -> "LocalPasses":
        threads = thread_count(n_jobs)
        parts = min(threads, source.most_parts())
        return cls(partial(Reading, source, notes=notes, parts=parts, **options), schema, threads)

    @cached_property
    def reading(self) -> Reading:
        return self.read(self.schema)

    def under(self, schema: Schema) -> "LocalPasses":
        return self if schema is self.schema else replace(self, schema=schema)

    def count(self, recipe: Recipe) -> Counts:
        counts = count_rows(self.reading, recipe, self.threads)
        return counts.renamed(self.spelled(counts.classes))

    def sample(self, seed: int, wanted: Wanted = "labelled") -> Sample | None:
        reading = self.reading if wanted == "labelled" else self.read(self.schema, wanted=wanted)
        sample = draw(each_batch(lambda batch: batch, reading, self.threads, "Sampling"), seed)
        return sample and sample.relabelled(self.spelled)


@dataclass(frozen=True)
class SamplePasses:
    """Passes over the rows that a model keeps."""

    kept: Sample
    schema: Schema

    def under(self, schema: Schema) -> "SamplePasses":
        return replace(self, schema=schema)

    def count(self, recipe: Recipe) -> Counts:
        return count_batch(self.kept.batch, self.schema, recipe)

    def sample(self, seed: int, wanted: Wanted = "labelled") -> Sample | None:
        return replace(self.kept, n_seen=len(self.kept.keys)) if wanted == "labelled" else None
