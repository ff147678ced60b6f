"""What training needs of an engine's frame."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import pyarrow as pa

from deciban.cluster.partitions import Partition
from deciban.tables import Notes, Source
from deciban.tables.names import distinct_names

#: From a partition's number and its rows to a payload.
Work = Callable[[int, Iterable[pa.Table]], bytes]
Merge = Callable[[Iterable[bytes]], bytes]


class Frame(Protocol):
    """What an engine has to do. All the work that it is given runs on its workers."""

    @property
    def name(self) -> str:
        """What messages call the frame."""

    @property
    def columns(self) -> Sequence[Any]:
        """The names of the columns, which may repeat."""

    @property
    def n_parts(self) -> int:
        """The number of partitions."""

    def head(self, work: Callable[[Any], bytes], target: int, most: int) -> bytes:
        """`work` on a table of the first `most` rows that have a cell in the column `target`."""

    def fold(self, work: Work, merge: Merge, positions: Sequence[int]) -> Iterable[bytes]:
        """`work` on some columns of each partition, merged in order until few payloads are left."""


def header(frame: Frame) -> Source:
    """The frame's columns without its rows, so that mistakes in names need no job."""
    names = distinct_names(map(str, frame.columns), frame.name, Notes())
    return Partition((), names, frame.name)
