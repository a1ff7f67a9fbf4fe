"""Finding the bin of each number."""

import math

import numpy as np
from numpy.typing import NDArray

from rulegen.trees.bins import BYTE_BINS, Codes
from rulegen.trees.kernels import kernel, signed, unsigned

_BLOCK_ROWS = 1 << 16
_GRID_CELLS = 1 << 13


class Encoder:
    """Puts numbers in the bins that end at `tops`, and notes each bin's least and greatest."""

    def __init__(self, tops: NDArray[np.float64], rows: int) -> None:
        self.has_missing = False
        self.least = np.append(np.nan, np.full(len(tops), np.inf))
        self.greatest = -self.least
        # Padded to a power of two for the search. The last bin takes all that is larger.
        self._tops = np.full(1 << max(len(tops), BYTE_BINS).bit_length(), np.inf)
        self._tops[1 : len(tops)] = tops[:-1]
        # An even grid over the bulk of the values counts the bins below each of its cells, which
        # spares most values the search.
        self._start, self._scale, self._grid = 0.0, 0.0, np.array([0, len(tops)], np.uint32)
        if rows > _GRID_CELLS and 1 < len(tops) <= BYTE_BINS:
            start, end = tops.item(len(tops) // 16), tops.item(-1 - len(tops) // 16)
            if 0 < (scale := _GRID_CELLS / (end - start)) < math.inf:
                with np.errstate(over="ignore"):
                    cells = ((tops[:-1] - start) * scale).clip(0, _GRID_CELLS).astype(np.intp)
                grid = np.bincount(cells + 1, minlength=_GRID_CELLS + 2).cumsum(dtype=np.uint32)
                self._start, self._scale, self._grid = start, scale, grid

    def encode(self, values: NDArray[np.float64], codes: Codes) -> None:
        for start in range(0, len(values), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            numbers = np.ascontiguousarray(values[block])
            numbers.flags.writeable = False  # one signature, so one compilation
            search = self._tops, self._grid, self._start, self._scale
            self.has_missing |= _encode(numbers, *search, codes[block], self.least, self.greatest)


@kernel
def _encode(
    values: NDArray[np.float64],
    tops: NDArray[np.float64],
    grid: NDArray[np.uint32],
    start: float,
    scale: float,
    codes: Codes,
    least: NDArray[np.float64],
    greatest: NDArray[np.float64],
) -> bool:
    """Find each value's bin, widen the bin to hold it, and return whether any was missing."""
    has_missing = False
    one, last_cell = unsigned(1), len(grid) - 2.0
    for row in range(unsigned(len(values))):
        value = values[row]
        place = (value - start) * scale
        place = place if place < last_cell else last_cell
        cell = unsigned(signed(place if place > 0 else 0.0))
        below = unsigned(grid[cell])
        if grid[cell + one] <= below + one:
            below += unsigned(tops[below + one] < value)
        else:
            below = unsigned(0)
            step = unsigned(len(tops) >> 1)
            while step > BYTE_BINS:
                below += step * unsigned(tops[below + step] < value)
                step >>= one
            # A fixed count unrolls into code without jumps, which is ten times as fast.
            for bit in range(7, -1, -1):
                below += unsigned(tops[below + unsigned(1 << bit)] < value) << unsigned(bit)
        code = (below + one) * unsigned(value == value)
        has_missing |= value != value
        codes[row] = code
        if value < least[code]:
            least[code] = value
        if value > greatest[code]:
            greatest[code] = value
    return has_missing
