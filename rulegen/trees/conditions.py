"""From a choice of bins back to the condition that selects them."""

from collections.abc import Sequence
from dataclasses import replace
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


def cut_conditions(bins: OrderedBins, low: int, high: int, missing: int) -> list[Condition]:
    """Return the two branches of a cut between the bins `low` and `high`.

    The branch `missing` takes missing values, and only those when `high` is past the last bin.
    """
    if high == bins.count:
        return [Missing(bins.name, negated=True), Missing(bins.name)]
    value = threshold(bins, low, high, textbook=True)
    return [
        Within(bins.name, None, Bound(value, True), bins.has_missing and missing == 0),
        Within(bins.name, Bound(value, False), None, bins.has_missing and missing == 1),
    ]


def value_conditions(bins: ValueBins, branch_by_bin: Sequence[int], other: int) -> list[Condition]:
    """Return the branches of a split of text. The branch `other`, if any, is the `not in` one."""
    inside: list[list[int]] = [[] for _ in range(max(branch_by_bin) + 1)]
    for code in range(1, bins.count):
        inside[branch_by_bin[code]].append(code)
    missing = branch_by_bin[MISSING_BIN] if bins.has_missing else None
    return [
        value_condition(bins, codes, branch == missing, negated=branch == other)
        for branch, codes in enumerate(inside)
    ]


def both(first: Condition, second: Condition) -> Condition | None:
    """Return two branches' conditions on one column as one, or None if no value meets both."""
    or_missing = _takes_missing(first) and _takes_missing(second)
    if isinstance(first, Within) and isinstance(second, Within):
        low = max(first.low, second.low) if first.low and second.low else first.low or second.low
        high = (
            min(first.high, second.high)
            if first.high and second.high
            else first.high or second.high
        )
        if not (low and high and low[:1] >= high[:1]):
            return Within(first.column, low, high, or_missing)
    elif isinstance(first, Among) and isinstance(second, Among):
        if first.negated and second.negated:
            values = tuple(sorted({*first.values, *second.values}))
            return Among(first.column, values, True, or_missing)
        listed, other = (second, first) if first.negated else (first, second)
        theirs = set(other.values)
        if values := tuple(v for v in listed.values if (v in theirs) != other.negated):
            return Among(first.column, values, False, or_missing)
    else:
        for test, other_test in ((first, second), (second, first)):
            if isinstance(test, Missing) and test.negated:
                if isinstance(other_test, Missing):
                    return test if other_test.negated else None
                return replace(other_test, or_missing=False)
    return Missing(first.column) if or_missing else None


def _takes_missing(test: Condition) -> bool:
    return not test.negated if isinstance(test, Missing) else test.or_missing
