"""What travels between machines: a value with its notes, or the error that prevented it.

Payloads are pickles, like the tasks of Spark and Dask themselves. They are never saved.
"""

import pickle
from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa

from deciban.errors import DecibanError
from deciban.tables import Notes

#: Makes one value of two, and may change the first to do so.
Join = Callable[[Any, Any], Any]

#: The most payloads that one task, or the driver, merges.
FAN_IN = 16


def wrap(work: Callable[[Notes], Any]) -> bytes:
    """The outcome of `work`. An error is sent too, since Spark would retry it and then bury it."""
    notes = Notes()
    try:
        value = work(notes)
    except DecibanError as error:
        value = error
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, "zstd") as stream:
        pickle.dump((value, notes), stream, protocol=5)
    return bytes(sink.getvalue())


def unwrap(payloads: Iterable[bytes], join: Join | None, notes: Notes) -> Any:
    """The payloads' values as one, or None if they hold none. Their notes are added up."""
    total = None
    for payload in payloads:
        with pa.CompressedInputStream(pa.BufferReader(payload), "zstd") as stream:
            value, theirs = pickle.load(stream)
        if isinstance(value, DecibanError):
            raise value
        notes.add_up(theirs)
        if value is not None:
            total = value if total is None or join is None else join(total, value)
    return total


def merge(join: Join, payloads: Iterable[bytes]) -> bytes:
    """Several payloads as one."""
    return wrap(lambda notes: unwrap(payloads, join, notes))
