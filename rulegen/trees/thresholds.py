"""The number that a rule prints to part two neighbouring training values."""

import math
import sys
from collections.abc import Iterator
from ctypes import c_float
from datetime import date, timedelta

from rulegen.trees.bins import OrderedBins

_EPOCH = date(1970, 1, 1)
_LARGEST = sys.float_info.max
_DIGITS = 19  # enough steps to reach a float's last digit


def threshold(bins: OrderedBins, low_bin: int, high_bin: int, textbook: bool) -> float | date:
    """Return a value that is at least all of `low_bin`, and below all of `high_bin`.

    In `textbook` style, whole numbers are parted at the largest value on the low side.
    """
    low, high = bins.greatest.item(low_bin), bins.least.item(high_bin)
    is_low = math.isfinite(low) and (textbook or high - low == 1) and bins.is_whole
    if bins.type == "date":
        return _EPOCH + timedelta(low if is_low else (low + high) // 2)
    return low + 0.0 if is_low else shortest_between(low, high)


def shortest_between(low: float, high: float) -> float:
    """Return the shortest decimal strictly between two numbers, nearest their middle.

    Where it can, it also parts them once they, or it too, are rounded to 32 bits. It is `low` when
    nothing lies between, or `high` is infinite.
    """
    if low < 0 < high:
        return 0.0
    if high == math.inf:
        return low + 0.0  # never -0
    if low == -math.inf:
        low = max(2 * high - 2, -_LARGEST)
    middle = low / 2 + high / 2
    low32, high32 = c_float(low).value, c_float(high).value
    if low32 < high32:
        for rounded in _decimals_near(middle, low, high):
            if low32 <= rounded and c_float(rounded).value < high32:
                return rounded
        # The middle rounds to the wrong side, but the low value's own 32-bit form may serve.
        if max(low, low32) < high:
            return max(low, low32) + 0.0
    return next(_decimals_near(middle, low, high), low + 0.0)


def _decimals_near(middle: float, low: float, high: float) -> Iterator[float]:
    """Yield ever longer roundings of `middle` that lie strictly between `low` and `high`."""
    # At this place at most one decimal lies between the two, so none can be shorter.
    coarsest = -math.floor(math.log10(high - low)) - 1
    for place in range(coarsest, coarsest + _DIGITS):
        try:
            rounded = round(middle, place)
        except OverflowError:
            continue
        if low < rounded < high:
            yield rounded
