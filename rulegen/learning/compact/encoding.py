"""Rows and trees restated in cells, for the search kernels."""

import numpy as np
from numpy.typing import NDArray

from rulegen.learning.compact.cells import Cells
from rulegen.learning.compact.state import UNIT, Hints, Ints, Problem
from rulegen.trees.bins import Codes
from rulegen.trees.kernels import kernel
from rulegen.trees.nodes import NONE, Floats
from rulegen.trees.tree import Tree

_WORST_REWARD = -(1 << 30)  # differences of rewards must fit in 32 bits


def make_problem(cells: Cells, codes: Codes, losses: Floats) -> Problem:
    sizes = np.array([of_bin.max() + 1 for of_bin in cells.of_bin])
    first = np.append(0, sizes.cumsum())
    by_row = np.empty((len(losses), len(sizes)), np.uint16)
    for place, (column, of_bin) in enumerate(zip(cells.columns, cells.of_bin, strict=True)):
        by_row[:, place] = (of_bin + first[place]).astype(np.uint16).take(codes[column])
    up_to = np.zeros((first[-1], -(-len(losses) // 64)), np.int64)
    _mark_rows(by_row, first, up_to)
    reward = np.ascontiguousarray(np.rint(losses.T * -UNIT).clip(_WORST_REWARD), np.int32)
    full = ~(-1 << sizes)
    ideal = losses.argmin(axis=1)
    return Problem(by_row, reward, ideal, up_to, first, full, cells.ordered, cells.listing_cost)


@kernel
def _mark_rows(cells: NDArray[np.uint16], first: Ints, up_to: Ints) -> None:
    for row in range(len(cells)):
        for column in range(cells.shape[1]):
            up_to[cells[row, column], row >> 6] |= 1 << (row & 63)
    for column in range(cells.shape[1]):
        for cell in range(first[column] + 1, first[column + 1]):
            for word in range(up_to.shape[1]):
                up_to[cell, word] |= up_to[cell - 1, word]


def make_hints(cells: Cells, trees: list[Tree]) -> Hints:
    """A node that tests a column outside `cells` becomes a leaf."""
    nodes = np.concatenate([tree.nodes for tree in trees], dtype=trees[0].nodes.dtype)
    routes = np.concatenate([tree.routes for tree in trees])
    sizes = [len(tree) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    route_starts = np.cumsum([0, *(len(tree.routes) for tree in trees[:-1])]).repeat(sizes)
    route_starts += nodes["routes"]
    hints = np.full((len(nodes), 3), NONE)
    hints[:, 1] = nodes["first_child"] + roots.repeat(sizes)
    tested = nodes["column"].copy()
    for place, (column, of_bin) in enumerate(zip(cells.columns, cells.of_bin, strict=True)):
        here = np.flatnonzero(tested == column)
        if place and cells.columns[place - 1] == column:
            # A further view takes over only the cuts that are its own.
            own = np.flatnonzero((np.diff(of_bin) > 0) & cells.ordered[place])
            here = here[np.isin(nodes["cut"][here], own)]
        if cells.ordered[place]:
            masks = (2 << of_bin[nodes["cut"][here]]) - 2
        else:
            goes_first = routes[route_starts[here, None] + np.arange(1, len(of_bin))] == 0
            masks = np.bitwise_or.reduce(goes_first << of_bin[1:], axis=1)
        hints[here, 0], hints[here, 2] = place, masks | (nodes["missing"][here] == 0)
    return Hints(roots, hints)
