"""The best split in two: a threshold, or a partition of text values."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from rulegen.trees.arithmetic import beats
from rulegen.trees.cells import (
    AXIS,
    CLASSES,
    MIX,
    NEXT_AXIS,
    ORDERED,
    ROWS,
    TOTAL,
    WEIGHT,
    Method,
    Scratch,
    weighted_purity,
)
from rulegen.trees.criteria import TINY, add_class
from rulegen.trees.kernels import subroutine, unsigned
from rulegen.trees.nodes import Floats, Records

_AXIS_STEPS = 4


@subroutine
def search_two_way(
    method: Method, scratch: Scratch, kind: int, first: int, values: int, width: int, found: Any
) -> int:
    """Choose among two-way splits of the lines from `first`, and return how many were allowed."""
    cells, _, lines, sums, candidates, _ = scratch
    criterion = method.criterion
    may_exhaust = kind != ORDERED and values <= method.exhaustive_values
    # With two classes, the best partition is a cut in the order of one class's share.
    exhaustive = may_exhaust and (width > CLASSES + 2 or method.lists_all or values - first < 3)
    node_purity = weighted_purity(criterion, lines, TOTAL, lines, width)
    for place in range(width):
        sums[0, place] = 0.0
    while True:
        if kind == ORDERED:
            count = _list_thresholds(candidates, first, values)
        elif exhaustive:
            count = (1 << (values - first)) - 1  # the last line stays in branch 1
            for subset in range(1, count + 1):
                candidates[subset].base = subset & (subset - 1)
                candidates[subset].line = first + trailing_zeros(subset)
        else:
            count = _list_along_axis(candidates, cells, first, values, lines, width)

        best = best_of_all = -np.inf
        allowed = 0
        for index in range(1, count + 1):
            candidate = candidates[index]
            at, base, line = unsigned(index), unsigned(candidate.base), unsigned(candidate.line)
            rows = sums[at, ROWS] = sums[base, ROWS] + cells[line, ROWS]
            left = sums[at, WEIGHT] = sums[base, WEIGHT] + cells[line, WEIGHT]
            right = lines[TOTAL, WEIGHT] - left
            per_left, per_right = 1 / left, 1 / right
            left_purity = right_purity = 0.0
            for place in range(unsigned(CLASSES), unsigned(width)):
                part = sums[at, place] = sums[base, place] + cells[line, place]
                rest, mix = lines[TOTAL, place] - part, lines[MIX, place]
                left_purity = add_class(criterion, left_purity, part * per_left, mix)
                right_purity = add_class(criterion, right_purity, rest * per_right, mix)
            score = (left * left_purity + right * right_purity) / lines[TOTAL, WEIGHT] - node_purity
            candidate.score = score
            best_of_all = score if score > best_of_all else best_of_all
            if rows >= method.min_leaf and lines[TOTAL, ROWS] - rows >= method.min_leaf:
                allowed += 1
                if beats(score, best):
                    best, found.chosen = score, index
        found.candidates = count
        # Ordering proves nothing once `min_leaf` rules out its best cut.
        if exhaustive or not may_exhaust or not beats(best_of_all, best):
            return allowed if best > -np.inf else 0
        exhaustive = True


@subroutine
def _list_thresholds(candidates: Records, first: int, values: int) -> int:
    """List cuts in ascending order: with missing values, each twice, and then those alone."""
    if first == 1:
        for line in range(1, values):
            candidates[line].base = line - 1
            candidates[line].line = line
        return values - 1
    for line in range(1, values + 1):
        above, below = candidates[2 * line - 1], candidates[2 * line]
        above.base, above.line = 2 * line - 3 if line > 1 else 0, line
        below.base, below.line = 2 * line - 1, 0
    return 2 * values - 1


@subroutine
def _list_along_axis(
    candidates: Records, cells: Floats, first: int, values: int, lines: Floats, width: int
) -> int:
    """List cuts in the order of the lines' class shares along their first principal axis."""
    count = values - first + 1
    for place in range(CLASSES, width):
        lines[NEXT_AXIS, place] = 1 / place
    for _ in range(1 if width == CLASSES + 2 else _AXIS_STEPS):  # power iteration
        length = TINY
        for place in range(CLASSES, width):
            length += abs(lines[NEXT_AXIS, place])
        for place in range(CLASSES, width):
            lines[AXIS, place] = lines[NEXT_AXIS, place] / length
            lines[NEXT_AXIS, place] = 0.0
        for index in range(1, count + 1):
            line = first + index - 1
            weight = cells[line, WEIGHT]
            position = 0.0
            for place in range(CLASSES, width):
                position += lines[AXIS, place] * (cells[line, place] / weight - lines[MIX, place])
            for place in range(CLASSES, width):
                excess = cells[line, place] - weight * lines[MIX, place]
                lines[NEXT_AXIS, place] += position * excess / lines[TOTAL, WEIGHT]
            candidate = candidates[index]
            candidate.base, candidate.line, candidate.score = index - 1, line, position
    gap = count
    while gap > 1:  # Shell sort
        gap = (gap + 1) // 3
        for index in range(gap + 1, count + 1):
            line, position = candidates[index].line, candidates[index].score
            at = index
            while at > gap and candidates[at - gap].score > position:
                candidates[at].line = candidates[at - gap].line
                candidates[at].score = candidates[at - gap].score
                at -= gap
            candidates[at].line, candidates[at].score = line, position
    return count - 1
