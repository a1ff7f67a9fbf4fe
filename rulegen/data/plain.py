"""The fast way through whole arrays of text that hold only plain numbers or ISO dates."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulegen.data.arrays import from_strings, string_bytes, to_numpy
from rulegen.data.typed import days_of
from rulegen.rules.values import DATE_PATTERN, MISSING_MARKS, PADDING

_ZONE = re.compile(r"[T ].*[Z+-]")
_ZERO, _NINE, _SPACE = b"09 "


class PlainNumbers(NamedTuple):
    values: NDArray[np.float64]
    has_fractions: bool
    has_leading_zeros: bool


def plain_numbers(
    cells: pa.ChunkedArray, marks: frozenset[str], decimal_mark: str
) -> PlainNumbers | None:
    """Return the numbers, or None if some cell is neither missing nor a plain number."""
    values = np.empty(len(cells))
    start, has_fractions, has_leading_zeros = 0, False, False
    for chunk in filter(len, cells.chunks):
        chunk = _trimmed(chunk)
        data, bounds = string_bytes(chunk)
        has_fractions = has_fractions or bool((data == ord(decimal_mark)).any())
        has_leading_zeros = has_leading_zeros or _has_leading_zeros(data, bounds)
        if decimal_mark != ".":
            if (data == ord(".")).any():
                return None
            chunk = pc.replace_substring(chunk, decimal_mark, ".")
        if not _convert(chunk, marks, _to_numbers, values[start : start + len(chunk)]):
            return None
        start += len(chunk)
    return PlainNumbers(values, has_fractions, has_leading_zeros)


def plain_dates(cells: pa.ChunkedArray, marks: frozenset[str]) -> NDArray[np.float64] | None:
    """Return days since 1970, or None if some cell is neither missing nor an ISO date."""
    values = np.empty(len(cells))
    start = 0
    for chunk in filter(len, cells.chunks):
        if not _convert(_trimmed(chunk), marks, _to_days, values[start : start + len(chunk)]):
            return None
        start += len(chunk)
    return values


def _convert(
    chunk: pa.Array,
    marks: frozenset[str],
    convert: Callable[[pa.Array], NDArray[np.float64]],
    out: NDArray[np.float64],
) -> bool:
    # The usual marks are short, so most arrays show by their lengths that they hold none.
    longest = max(map(len, marks))
    shortest = np.diff(string_bytes(chunk)[1]).min()
    try:
        if shortest > longest and len(marks) == len(MISSING_MARKS):
            out[:] = convert(chunk)
            return True
        filled = pc.invert(pc.is_in(chunk, value_set=_spellings(marks)))
        if filled.false_count:
            out[:] = np.nan
            out[to_numpy(filled)] = convert(chunk.filter(filled))
        else:
            out[:] = convert(chunk)
    except pa.ArrowInvalid:
        return False
    return True


def _to_numbers(chunk: pa.Array) -> NDArray[np.float64]:
    return to_numpy(chunk.cast(pa.float64()))


def _to_days(chunk: pa.Array) -> NDArray[np.float64]:
    first = "".join(chunk.drop_null()[:1].to_pylist())
    if len(first) <= len("2024-01-31"):
        return days_of(chunk.cast(pa.date32()))
    # Arrow also takes a few forms that other targets do not, such as an hour with no minutes.
    if pc.match_substring_regex(chunk, f"(?i)^{DATE_PATTERN}$").false_count:
        raise pa.ArrowInvalid("not a plain date")
    return days_of(chunk.cast(pa.timestamp("us", "UTC" if _ZONE.search(first) else None)))


@cache
def _spellings(marks: frozenset[str]) -> pa.Array:
    """Return the marks as they are usually written. Other spellings take the slow way."""
    return from_strings(["NaN", *marks, *map(str.upper, marks), *map(str.title, marks)])


def _trimmed(chunk: pa.Array) -> pa.Array:
    return pc.ascii_trim(chunk, PADDING) if (string_bytes(chunk)[0] == _SPACE).any() else chunk


def _has_leading_zeros(data: NDArray[np.uint8], bounds: NDArray[np.int64]) -> bool:
    starts = bounds[:-1][np.diff(bounds) > 1]
    seconds = data[starts[data[starts] == _ZERO] + 1]
    return bool(((seconds >= _ZERO) & (seconds <= _NINE)).any())
