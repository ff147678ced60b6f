"""Training on a Dask frame."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from deciban.cluster.partitions import FAN_IN, Merge, Work
from deciban.cluster.passes import Fitted, fit
from deciban.errors import DecibanTypeError, require
from deciban.tables import as_source


def fit_dask(model: Fitted, frame: Any, target: str) -> Fitted:
    """Fit `model` on a Dask frame whose column `target` holds the labels, and return it.

    The work runs on Dask's current scheduler or client. If it fails, the model is as it was.
    """
    if not isinstance(frame, require("dask.dataframe", "dask").DataFrame):
        raise DecibanTypeError(
            f"fit_dask takes a Dask frame, not a {type(frame).__module__}.{type(frame).__name__}. "
            "For a table on this machine, call model.fit(table, target)."
        )
    return fit(model, DaskFrame(frame), target)


@dataclass(frozen=True)
class DaskFrame:
    """A `Frame` on Dask."""

    frame: Any
    name: str = "the Dask frame"

    @property
    def columns(self) -> Sequence[Any]:
        return list(self.frame.columns)

    @property
    def n_parts(self) -> int:
        return int(self.frame.npartitions)

    def head(self, work: Callable[[Any], bytes], target: int, most: int) -> bytes:
        from dask import delayed

        parts, n_read = self.frame.to_delayed(), 1
        while True:
            heads = [delayed(_labelled)(part, target, most) for part in parts[:n_read]]
            last = n_read >= len(parts)
            if payload := delayed(partial(_on_head, work, most, last))(heads).compute():
                return bytes(payload)
            n_read *= 4

    def fold(self, work: Work, merge: Merge, positions: Sequence[int]) -> Iterable[bytes]:
        from dask import compute, delayed

        parts = self.frame.iloc[:, list(positions)].to_delayed()
        on_part = delayed(partial(_on_part, work))
        payloads = [on_part(number, part) for number, part in enumerate(parts)]
        while len(payloads) > FAN_IN:
            groups = (payloads[at : at + FAN_IN] for at in range(0, len(payloads), FAN_IN))
            payloads = list(map(delayed(merge), groups))
        return list(compute(*payloads))


def _labelled(rows: Any, target: int, most: int) -> Any:
    labels = rows.iloc[:, target]
    filled = labels.notna() & ~labels.isin([""])
    return rows.iloc[filled.to_numpy(bool).nonzero()[0][:most]]


def _on_head(work: Callable[[Any], bytes], most: int, last: bool, heads: list[Any]) -> bytes | None:
    from dask.dataframe.dispatch import concat  # Unlike pandas' own, it unites categories.

    return work(concat(heads).iloc[:most]) if last or sum(map(len, heads)) >= most else None


def _on_part(work: Work, number: int, rows: Any) -> bytes:
    def tables() -> Iterable[Any]:
        for chunk in as_source(rows).chunks():
            yield chunk.data

    return work(number, tables())
