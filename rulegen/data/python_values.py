"""Columns of Python values, as spreadsheets, JSON, drivers and object arrays hold them."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from types import UnionType
from typing import Any

import numpy as np
import pyarrow as pa

from rulegen.data.arrays import from_numpy, from_strings

_MISSING_KINDS = ("NoneType", "NAType", "NaTType")  # by name, so that pandas need not be imported


def arrow_column(values: Sequence[Any]) -> pa.Array:
    """Return values of one sort with their type, and a mixture as text."""
    kinds = {kind for kind in set(map(type, values)) if kind.__name__ not in _MISSING_KINDS}
    try:
        if not kinds or kinds in ({str}, {bool}, {int}) or _all_are(kinds, timedelta):
            return pa.array(values, from_pandas=True)
        if bool not in kinds and _all_are(kinds, int | float | np.number):
            return pa.array(values, pa.float64(), from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):
        pass  # such as whole numbers too large for 64 bits
    texts = from_strings([plain_text(value) for value in values])
    if str not in kinds or float not in kinds:
        return texts
    # A true 1.234 stays a number, since as text it could pass for 1234 beside decimal commas.
    is_float = np.array([type(value) is float and value == value for value in values], np.int8)
    floats = np.array([value if type(value) is float else 0.0 for value in values])
    return pa.UnionArray.from_sparse(from_numpy(is_float), [texts, from_numpy(floats)])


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
    if type(value).__name__ in _MISSING_KINDS:
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating | np.datetime64 | Decimal):
        return "" if value != value else str(value).removesuffix(".0")
    if isinstance(value, datetime) and value.tzinfo is None and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, dict | list):
        with suppress(TypeError):  # keys that JSON cannot hold
            return json.dumps(value, ensure_ascii=False, default=plain_text)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _all_are(kinds: set[type], sort: type | UnionType) -> bool:
    return all(issubclass(kind, sort) for kind in kinds)
