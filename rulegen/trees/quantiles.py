"""Where a column of numbers is cut into bins, judged from a sample that batching cannot change."""

import sys
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulegen.trees.bins import BYTE_BINS
from rulegen.trees.kernels import kernel

_SAMPLE_ROWS = 1 << 16
_GOLDEN_STEP = np.uint32(0x9E3779B9)  # 2^32 / golden ratio: its multiples follow no period
_DISTINCT_VALUES = 1024
_SLOT_BITS = 13
_FREE_SLOT = np.uint64(0xFFFF_FFFF_FFFF_FFFF)  # a NaN
_TAPER = 3  # a bin holds at most this part of the rows between it and the nearer end


class SamplePlan(NamedTuple):
    """Which rows of a batch join the sample: those whose ticket is below `limit`."""

    rows: NDArray[np.intp]
    tickets: NDArray[np.uint32]
    limit: int


def plan_sample(rows_before: int, rows: int, keep_all: bool) -> SamplePlan:
    total = rows_before + rows
    halvings = 0 if keep_all else (max(total - 1, 0) // _SAMPLE_ROWS).bit_length()
    limit = 1 << 32 >> halvings
    tickets = np.arange(rows_before, total, dtype=np.uint32)
    tickets *= _GOLDEN_STEP
    chosen = np.flatnonzero(tickets < limit)
    return SamplePlan(chosen, tickets[chosen], limit)


class Sample:
    """All of a short column. Of a long one, a spread of rows and its first distinct values.

    The distinct values keep a column with few of them exact, however rare some are.
    """

    def __init__(self) -> None:
        self._parts: list[tuple[NDArray[np.float64], NDArray[np.uint32]]] = []
        self._limit = 1 << 32
        self._slots: NDArray[np.uint64] | None = None
        self._distinct = 0

    def add(self, values: NDArray[np.float64], plan: SamplePlan) -> None:
        if plan.limit < self._limit:
            if self._slots is None:
                self._slots = np.full(1 << _SLOT_BITS, _FREE_SLOT)
                for earlier, _ in self._parts:
                    self._note(earlier)
            self._limit = limit = plan.limit
            self._parts = [(v[t < limit], t[t < limit]) for v, t in self._parts]
        self._note(values)
        self._parts.append((values[plan.rows], plan.tickets))

    def take_sorted(self) -> NDArray[np.float64]:
        """Empty the sample, and return its values that are not missing."""
        distinct = [] if self._slots is None else [self._slots.view(np.float64)]
        values = np.concatenate([part for part, _ in self._parts] + distinct)
        self._parts = []
        values.sort()
        return values[: values.searchsorted(np.nan)]

    def _note(self, values: NDArray[np.float64]) -> None:
        for start in range(0, len(values), _SAMPLE_ROWS):
            if self._slots is None or self._distinct == _DISTINCT_VALUES:
                return
            bits = np.ascontiguousarray(values[start : start + _SAMPLE_ROWS]).view(np.uint64)
            bits.flags.writeable = False  # one signature, so one compilation
            self._distinct = _note_distinct(bits, self._slots, self._distinct)


@kernel
def _note_distinct(bits: NDArray[np.uint64], slots: NDArray[np.uint64], count: int) -> int:
    """Add values to a hash set of `count` members until it is full, and return its new size."""
    for row in range(len(bits)):
        value = bits[row]
        mixed = (value ^ (value >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        slot = mixed >> np.uint64(64 - _SLOT_BITS)
        while slots[slot] != value and slots[slot] != _FREE_SLOT:
            slot = (slot + np.uint64(1)) & np.uint64((1 << _SLOT_BITS) - 1)
        if slots[slot] != value:
            slots[slot] = value
            count += 1
            if count == _DISTINCT_VALUES:
                break
    return count


def choose_tops(values: NDArray[np.float64], exact: bool) -> NDArray[np.float64]:
    """Return the number at which each bin of the sorted `values` ends."""
    if exact:
        tops = np.unique(values)
    else:
        tops = np.empty(BYTE_BINS)
        tops = _rounded(tops[: _cut_evenly(values, tops)], values)
    # No finite threshold parts -inf from the least finite number.
    return tops[1:] if len(tops) > 1 and tops[1] == -sys.float_info.max else tops


def _rounded(tops: NDArray[np.float64], values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Move each edge to the roundest number between the middles of the two bins that it parts.

    Thresholds then read well, and meet those that people have set. A bin of one value keeps it.
    """
    ends = values.searchsorted(tops, side="right")
    starts = np.append(0, ends)[:-1]
    is_wide = values[starts] < tops
    edges = np.flatnonzero(is_wide[:-1] & is_wide[1:])
    if not len(edges):
        return tops
    middles = values[(starts + ends - 1) // 2]
    low, high = middles[edges], middles[edges + 1]
    with np.errstate(all="ignore"):  # whatever overflows is not between the two
        finest = np.floor(np.log10(high - low))
        for place in (finest, finest + 1):
            up, down = 10 ** np.maximum(place, 0), 10 ** np.maximum(-place, 0)
            rounded = np.rint((low + high) / 2 * down / up) * up / down
            tops[edges] = np.where((low <= rounded) & (rounded < high), rounded, tops[edges])
    return tops


@kernel
def _cut_evenly(values: NDArray[np.float64], tops: NDArray[np.float64]) -> int:
    """Bisect for the least bin size at which the bins fit in `tops`, and return their number.

    A value that would fill a bin gets one to itself, so a few heavy values do not crowd out the
    rest. Bins shrink toward both ends, where rare classes tend to lie.
    """
    rows = len(values)
    too_small, enough, size = 0, rows + 1, 1
    while True:
        start = count = 0
        while start < rows and count < len(tops):
            step = (start if 2 * start < rows else rows - start) // _TAPER + 1
            step = size if size < step else step
            first = last = start + step - 1
            while first > start and values[first - 1] == values[last]:
                first -= 1
            while last + 1 < rows and values[last + 1] == values[first]:
                last += 1
            if first > start and last - first + 1 >= step:
                last = first - 1
            tops[count] = values[last]
            count += 1
            start = last + 1
        if start < rows:
            too_small = size
        elif size == too_small + 1:
            return count
        else:
            enough = size
        size = (too_small + enough + 1) // 2 if enough <= rows else 2 * size
