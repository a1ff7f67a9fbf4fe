"""Columns of Python values, as spreadsheets, JSON, drivers and object arrays hold them."""

import re
from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from rulegen.data.arrays import from_strings

_LIKE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


def arrow_column(values: Sequence[Any]) -> pa.Array:
    """Return numbers or booleans if the values are all of one sort, and otherwise their text."""
    kinds = set(map(type, values)) - {type(None)}
    try:
        if not kinds or kinds in ({str}, {bool}, {int}):
            return pa.array(values)
        if all(issubclass(kind, int | float | np.number) and kind is not bool for kind in kinds):
            return pa.array(values, pa.float64(), from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):
        pass  # such as whole numbers too large for 64 bits
    return from_strings([_among_text(value) for value in values])


def one_type(chunks: Sequence[pa.Array]) -> pa.ChunkedArray:
    """Join the batches of a column, whose types can differ where each value has its own."""
    kinds = {chunk.type for chunk in chunks} - {pa.null()}
    if len(kinds) > 1:
        values = [value for chunk in chunks for value in chunk.to_pylist()]
        return pa.chunked_array([arrow_column(values)])
    kind = kinds.pop() if kinds else pa.string()
    alike = [chunk if chunk.type == kind else pa.nulls(len(chunk), kind) for chunk in chunks]
    return pa.chunked_array(alike, kind)


def plain_text(value: object) -> str:
    """Return the text that means `value` to every target. Missing is blank."""
    if isinstance(value, str):
        return value
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating | Decimal):
        return "" if value != value else str(value).removesuffix(".0")
    if isinstance(value, datetime) and value.tzinfo is None and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, date):
        return value.isoformat()
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _among_text(value: object) -> str:
    text = plain_text(value)
    # A true 1.234 must not pass for 1234 beside cells that were typed with a decimal comma.
    return text + "0" if not isinstance(value, str) and _LIKE_THOUSANDS.fullmatch(text) else text
