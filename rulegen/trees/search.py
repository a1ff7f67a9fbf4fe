"""The best split of one column at one node."""

import math
from typing import Any

import numpy as np

from rulegen.trees.arithmetic import beats, information, surprise
from rulegen.trees.cells import (
    AXIS,
    CLASSES,
    MANY_VALUED,
    MIX,
    NODE_LINE,
    ORDERED,
    ROW_DUST,
    ROWS,
    TOTAL,
    WEIGHT,
    Method,
    Scratch,
    weighted_purity,
)
from rulegen.trees.criteria import CHI_SQUARE, GAIN_RATIO, TINY
from rulegen.trees.kernels import subroutine
from rulegen.trees.nodes import NONE, Floats, Integers
from rulegen.trees.settings import BEST, FRACTIONAL, SAME_CLASS
from rulegen.trees.two_way import search_two_way

_CHANCE = -math.log(0.01)


@subroutine
def search_column(
    method: Method,
    scratch: Scratch,
    kind: int,
    values: int,
    width: int,
    evidence: float,
    found: Any,
) -> None:
    """Fill `found` for a column that occupies `values` bins, in lines of `width`.

    `evidence` is how many equally weighted rows the node is worth.
    """
    cells, bins, lines, sums, candidates, homes = scratch
    found.gain, found.values = -np.inf, values
    found.missing = found.candidates = NONE
    has_missing = cells[0, ROWS] > ROW_DUST
    multiway = method.multiway and kind != ORDERED and values > 1
    first = 0 if has_missing and method.missing == BEST and not multiway else 1
    if values - first < 1:
        return

    if kind == MANY_VALUED and values > 1:
        # Given enough values, any column fits the rows. It must fit better than chance does.
        freedom = (values - 1) * (_set_total(lines, cells, width, 1.0) - 1)
        statistic = _score_lines(CHI_SQUARE, cells, values, lines, width)
        known = lines[TOTAL, WEIGHT] / lines[NODE_LINE, WEIGHT]
        if surprise(statistic * evidence * known, freedom) < _CHANCE:
            return

    left_out = 1.0 if has_missing and method.missing == FRACTIONAL else 0.0
    freedom = _set_total(lines, cells, width, left_out) - 1
    if has_missing and first == 1 and method.missing != FRACTIONAL:
        _place_missing(method, cells, bins, values, lines, width, homes)
        if method.missing == BEST:
            found.missing = homes[CLASSES] - 1

    weight = lines[NODE_LINE, WEIGHT]
    known = lines[TOTAL, WEIGHT] / weight
    rate_gain = method.criterion == GAIN_RATIO
    spread = information(1 - known)
    found.charge = 0.0
    if multiway:
        found.candidates = 0
        gain = candidates[0].score = _score_lines(method.criterion, cells, values, lines, width)
        large = 0
        for line in range(1, values + 1):
            large += cells[line, ROWS] >= method.min_leaf
            spread += information(cells[line, WEIGHT] / weight) if rate_gain else 0.0
        if large < 2:
            return
        freedom *= values - 1
    else:
        allowed = search_two_way(method, scratch, kind, first, values, width, found)
        if allowed == 0:
            return
        if first == 0:
            found.missing = 1
        gain = candidates[found.chosen].score
        if rate_gain:
            left = sums[found.chosen, WEIGHT] / weight
            spread += information(left) + information(known - left)
            if kind == ORDERED:
                found.charge = math.log2(allowed) / lines[NODE_LINE, ROWS]

    gain = gain * known - found.charge
    if found.charge > 0 and gain < TINY:
        return
    found.gain = found.score = found.rank = gain
    if rate_gain:
        found.score = found.rank = gain / spread
    elif method.criterion == CHI_SQUARE:
        found.score = gain / known * lines[TOTAL, ROWS]
        found.rank = surprise(found.score, freedom)


@subroutine
def _set_total(lines: Floats, cells: Floats, width: int, left_out: float) -> int:
    """Set the total that splits divide, and its class shares. Return how many classes it has."""
    for place in range(width):
        lines[TOTAL, place] = lines[NODE_LINE, place] - left_out * cells[0, place]
    classes = 0
    for place in range(CLASSES, width):
        lines[MIX, place] = lines[TOTAL, place] / lines[TOTAL, WEIGHT]
        classes += lines[MIX, place] > TINY
    return classes


@subroutine
def _score_lines(criterion: int, cells: Floats, values: int, lines: Floats, width: int) -> float:
    """Return the score of a branch for each value."""
    score = -weighted_purity(criterion, lines, TOTAL, lines, width)
    for line in range(1, values + 1):
        score += weighted_purity(criterion, cells, line, lines, width)
    return score


@subroutine
def _place_missing(
    method: Method,
    cells: Floats,
    bins: Integers,
    values: int,
    lines: Floats,
    width: int,
    homes: Integers,
) -> None:
    """Give each class's missing values to one line, and note its bin in `homes`."""
    # The place WEIGHT stands for all classes at once. It comes first, and is what a class with no
    # known value falls back on.
    for place in range(WEIGHT, width):
        home = 0 if place == WEIGHT else homes[WEIGHT]
        if place == WEIGHT or method.missing == SAME_CLASS:
            best = -np.inf if place == WEIGHT else 0.0
            for line in range(1, values + 1):
                merit = cells[line, place] / lines[TOTAL, WEIGHT]
                if method.missing == BEST:
                    for each in range(width):
                        lines[AXIS, each] = cells[line, each] + cells[0, each]
                    merit = weighted_purity(method.criterion, lines, AXIS, lines, width)
                    merit -= weighted_purity(method.criterion, cells, line, lines, width)
                # Numbers often tie, each occurring once. The middle one is the fairest guess.
                nearer = abs(2 * line - values - 1) < abs(2 * home - values - 1)
                if beats(merit, best) or (nearer and merit > TINY and not beats(best, merit)):
                    best, home = merit, line
        homes[place] = home
    for place in range(CLASSES, width):
        home, weight = homes[place], cells[0, place]
        cells[home, place] += weight
        cells[home, WEIGHT] += weight
        cells[home, ROWS] += cells[0, ROWS] * weight / cells[0, WEIGHT]
        homes[place] = bins[home]
