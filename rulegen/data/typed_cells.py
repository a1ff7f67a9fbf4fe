"""Columns whose Arrow or NumPy type already says what they hold."""

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulegen.data.arrays import joined, to_numpy
from rulegen.data.table import CodedColumn, OrderedColumn, TableColumn
from rulegen.rules.model import ColumnType

# A NumPy array holds numbers, and lets a frame's column be used where it lies.
Cells: TypeAlias = pa.ChunkedArray | NDArray[Any]

BOOLEAN_LEVELS = (False, True)

_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_SECONDS_A_DAY = 86_400


def own_type(cells: Cells) -> ColumnType | None:
    """Return the type that the cells have without being read as text, if any."""
    if isinstance(cells, np.ndarray):
        return "number"
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    if pa.types.is_boolean(kind):
        return "boolean"
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return "date"
    tests = pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_duration
    return "number" if any(test(kind) for test in tests) else None


def typed_column(name: str, cells: Cells, kind: ColumnType) -> TableColumn:
    """Return cells whose own type is `kind`."""
    if isinstance(cells, np.ndarray):
        return OrderedColumn(name, "number", cells.astype(np.float64, copy=False))
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    array = joined(cells)
    if kind == "boolean":
        return CodedColumn(name, kind, to_numpy(array, -1).astype(np.int8), BOOLEAN_LEVELS)
    if kind == "date":
        return OrderedColumn(name, kind, days_of(array))
    if pa.types.is_decimal(array.type):
        # By way of text, because Arrow's direct cast can miss the nearest float.
        array = array.cast(pa.string()).cast(pa.float64())
    values = to_numpy(array).astype(np.float64, copy=False)
    if pa.types.is_duration(array.type):
        values = values / _TICKS_A_SECOND[array.type.unit]
    return OrderedColumn(name, "number", values)


def days_of(array: pa.Array) -> NDArray[np.float64]:
    """Return days since 1970. Arrow keeps a timestamp with a zone in UTC."""
    ticks_a_day = 1
    if not pa.types.is_date32(array.type):
        ticks_a_day = _TICKS_A_SECOND[getattr(array.type, "unit", "ms")] * _SECONDS_A_DAY
    days: NDArray[np.float64] = (to_numpy(array, 0) // ticks_a_day).astype(np.float64)
    if array.null_count:
        days[to_numpy(array.is_null())] = np.nan
    return days
