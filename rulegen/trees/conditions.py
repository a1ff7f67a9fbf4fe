"""From a choice of bins back to the condition that selects them."""

from collections.abc import Sequence
from datetime import date

import numpy as np
from numpy.typing import NDArray

from rulegen.rules.model import Among, Bound, Condition, Missing, Within
from rulegen.trees.bins import MISSING_BIN, Bins, OrderedBins, ValueBins
from rulegen.trees.thresholds import threshold


def condition_for(
    bins: Bins,
    allowed: NDArray[np.bool_],
    occupied: NDArray[np.bool_] | None = None,
    *,
    textbook: bool = False,
    negated: bool | None = None,
) -> Condition | None:
    """Return the condition that holds in the `allowed` bins, or None if it would always hold.

    Ordered bins must be allowed in one run. Given the bins `occupied` by the rows that matter, a
    threshold may fall anywhere in the empty bins beside it. Text is listed as `in` or, if
    `negated`, as `not in`; by default whichever is shorter.
    """
    or_missing = bins.has_missing and bool(allowed[MISSING_BIN])
    inside: list[int] = (np.flatnonzero(allowed[1 : bins.count]) + 1).tolist()
    if len(inside) == bins.count - 1 and (or_missing or not bins.has_missing):
        return None
    if isinstance(bins, ValueBins) or len(inside) in (0, bins.count - 1):
        return value_condition(bins, inside, or_missing, negated)

    first, last = inside[0], inside[-1]
    if occupied is None or not occupied[first : last + 1].any():
        occupied = np.ones(bins.count, np.bool_)
    filled = np.flatnonzero(occupied[1 : bins.count]) + 1

    def parting(cut: int) -> float | date:
        place = int(filled.searchsorted(cut, side="right"))
        low = filled.item(place - 1) if place else cut
        high = filled.item(place) if place < len(filled) else cut + 1
        return threshold(bins, low, high, textbook)

    low = Bound(parting(first - 1), False) if first > 1 else None
    high = Bound(parting(last), True) if last < bins.count - 1 else None
    return Within(bins.name, low, high, or_missing)


def value_condition(
    bins: Bins, inside: Sequence[int], or_missing: bool, negated: bool | None
) -> Condition:
    """Return the condition for the ascending bins `inside`: of ordered bins, all or none.

    Rare values are never listed, so a test that takes them is `not in`, and any other test of
    their column is `in`.
    """
    if len(inside) in (0, bins.count - 1):
        return Missing(bins.name, negated=bool(inside))
    assert not isinstance(bins, OrderedBins)
    if bins.rare:
        negated = inside[-1] == bins.count - 1
    elif negated is None or bins.type == "boolean":
        negated = 2 * len(inside) > len(bins.values)
    listed = sorted(set(range(1, len(bins.values) + 1)).difference(inside)) if negated else inside
    return Among(bins.name, tuple(bins.values[b - 1] for b in listed), negated, or_missing)
