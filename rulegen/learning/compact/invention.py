"""Invented rows near the real ones, through which the trees show the search their boundaries."""

import numpy as np

from rulegen.trees.bins import MISSING_BIN, Binned, Codes
from rulegen.trees.nodes import Integers

_SWAPPED_TEXT = 0.3  # the share of cells taken from another row
_SWAPPED_NUMBERS = 0.05
_JITTER = 0.03  # how far a number moves, as a share of its column's ranks


def invent(binned: Binned, models: Integers, rng: np.random.Generator) -> Codes:
    """Return a variation on each of the rows `models`."""
    count, donors = len(models), rng.integers(binned.rows, size=len(models))
    invented = np.empty((len(binned.columns), count), binned.codes.dtype)
    for column, codes in enumerate(binned.codes):
        is_ordered = binned.is_ordered[column]
        swapped = rng.random(count) < (_SWAPPED_NUMBERS if is_ordered else _SWAPPED_TEXT)
        values = codes[np.where(swapped, donors, models)]
        invented[column] = _jittered(values, codes, rng) if is_ordered else values
    return invented


def _jittered(values: Codes, column: Codes, rng: np.random.Generator) -> Codes:
    known = np.sort(column[column != MISSING_BIN], kind="stable")
    if not len(known):
        return values
    sizes = np.bincount(known)
    ranks = sizes.cumsum()[values] - sizes[values] * rng.random(len(values))
    ranks = np.abs(ranks + rng.normal(0, _JITTER * len(known), len(values)))
    mirrored = np.minimum(ranks, 2 * len(known) - ranks).astype(np.intp)
    return np.where(values == MISSING_BIN, values, known.take(mirrored, mode="clip"))
