"""Arrow arrays to and from NumPy, by their buffers.

pyarrow's own conversions import pandas, which takes longer than a small job does.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def to_numpy(array: pa.Array | pa.ChunkedArray, null: float = np.nan) -> NDArray[Any]:
    """Return numbers or booleans, with `null` for nulls. The result may be a read-only view."""
    if isinstance(array, pa.ChunkedArray):
        array = joined(array)
    validity, data = array.buffers()
    values: NDArray[Any]
    if pa.types.is_boolean(array.type):
        values = _bits(data, array)
    else:
        kind = "f" if pa.types.is_floating(array.type) else "i"
        kind = "u" if pa.types.is_unsigned_integer(array.type) else kind
        values = np.frombuffer(data or b"", f"{kind}{array.type.byte_width}")
        values = values[array.offset : array.offset + len(array)]
    return np.where(_bits(validity, array), values, null) if array.null_count else values


def from_numpy(values: NDArray[Any]) -> pa.Array:
    """Return numbers or booleans. NaN stays NaN."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffer = pa.py_buffer(np.ascontiguousarray(data))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def from_strings(strings: Sequence[str]) -> pa.Array:
    encoded = [string.encode(errors="backslashreplace") for string in strings]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers)


def string_bytes(strings: pa.Array) -> tuple[NDArray[np.uint8], NDArray[Any]]:
    """Return the bytes of all the strings, and the bounds of each string within them."""
    _, bounds, data = strings.buffers()
    width = np.int64 if pa.types.is_large_string(strings.type) else np.int32
    offsets = np.frombuffer(bounds, width)[strings.offset : strings.offset + len(strings) + 1]
    start = int(offsets[0])
    text = np.frombuffer(data or b"", np.uint8)[start : offsets[-1]]
    return text, offsets - start if start else offsets


def is_string(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def joined(array: pa.ChunkedArray) -> pa.Array:
    if array.num_chunks == 1:
        return array.chunk(0)
    return pa.concat_arrays(array.chunks) if array.num_chunks else pa.nulls(0, array.type)


def _bits(buffer: pa.Buffer | None, array: pa.Array) -> NDArray[np.bool_]:
    end = array.offset + len(array)
    bits = np.unpackbits(np.frombuffer(buffer or b"", np.uint8), count=end, bitorder="little")
    return bits[array.offset :].view(np.bool_)
