"""Training on a Dask frame."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from deciban.cluster.passes import FAN_IN, Fitted, Merge, Work, fit, header
from deciban.errors import DecibanTypeError, require
from deciban.tables import as_source
from deciban.tables.names import is_name, locate


def fit_dask(model: Fitted, frame: Any, target: str) -> Fitted:
    """Fit `model` on a Dask frame whose column `target` holds the labels, and return it.

    The work runs on Dask's current scheduler or client. If it fails, the model is as it was.
    """
    if not isinstance(frame, require("dask.dataframe", "dask").DataFrame):
        raise DecibanTypeError(
            f"fit_dask takes a Dask frame, not a {type(frame).__module__}.{type(frame).__name__}. "
            "For a table on this machine, call model.fit(table, target)."
        )
    if is_name(target):
        frame = _with_booleans(frame, locate(header(DaskFrame(frame)), target))
    return fit(model, DaskFrame(frame), target)


def _with_booleans(frame: Any, target: int) -> Any:
    """The frame with its labels as they were, where Dask has spelled out Python's booleans."""
    labels, spellings = frame.iloc[:, target], {"False": False, "True": True}
    if labels.dtype != "string":
        return frame
    is_spelled = labels.isin(list(spellings)) | labels.isna()
    # Other labels show in the first partition, which spares a pass over all.
    if not all(rows.all().compute() for rows in (is_spelled.partitions[0], is_spelled)):
        return frame

    def restored(rows: Any) -> Any:
        rows = rows.copy(deep=False)
        rows.isetitem(target, rows.iloc[:, target].map(spellings).astype("boolean"))
        return rows

    return frame.map_partitions(restored)


class DaskFrame:
    """A `Frame` on Dask."""

    name = "the Dask frame"

    def __init__(self, frame: Any) -> None:
        self.frame, self.columns, self.n_parts = frame, list(frame.columns), int(frame.npartitions)

    def survey(self, work: Callable[[Any, float], bytes], target: int, most: int) -> bytes:
        from dask import delayed
        from dask.dataframe.dispatch import concat  # Unlike pandas' own, it unites categories.

        labels = self.frame.iloc[:, [target]].map_partitions(_labelled, 0)
        share = most / max(len(labels), most)
        parts = enumerate(self.frame.to_delayed())
        drawn = [delayed(_labelled)(part, target, share, number) for number, part in parts]
        return bytes(delayed(lambda parts: work(concat(parts), share))(drawn).compute())

    def fold(self, work: Work, merge: Merge, positions: Sequence[int]) -> Iterable[bytes]:
        from dask import compute, delayed

        def on_part(number: int, rows: Any) -> bytes:
            return work(number, (chunk.data for chunk in as_source(rows).chunks()))

        parts = self.frame.iloc[:, list(positions)].to_delayed()
        payloads = list(map(delayed(on_part), range(len(parts)), parts))
        while len(payloads) > FAN_IN:
            groups = (payloads[at : at + FAN_IN] for at in range(0, len(payloads), FAN_IN))
            payloads = list(map(delayed(merge), groups))
        return list(compute(*payloads))


def _labelled(rows: Any, target: int, share: float = 1, seed: int = 0) -> Any:
    labels = rows.iloc[:, target]
    filled = (labels.notna() & ~labels.isin([""])).to_numpy(bool)
    return rows.iloc[filled & (np.random.default_rng(seed).random(len(rows)) < share)]
