"""Arrow's buffers, to and from numpy."""

import numpy as np
import pyarrow as pa

from deciban.kernels.arrays import Flags, Ints


def string_bytes(strings: pa.Array) -> tuple[Ints, Ints]:
    """String i is `data[offsets[i] : offsets[i + 1]]`, and the last one ends the data."""
    if not len(strings):
        return np.zeros(0, np.uint8), np.zeros(1, np.int64)
    _, offset_buffer, data_buffer = strings.buffers()
    width = "int32" if strings.type == pa.string() else "int64"
    first = strings.offset
    offsets = np.frombuffer(offset_buffer, width, first + len(strings) + 1)[first:]
    data = np.frombuffer(data_buffer or b"", np.uint8)[: offsets[-1]]
    offsets.flags.writeable = data.flags.writeable = False  # One type, so one compilation.
    return data, offsets


def bitmap(mask: Flags) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))
