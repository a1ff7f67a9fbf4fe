"""Bins merged into the few cells that the search tells apart, guided by the forest.

A column that needs more cells than a mask holds is given to the search as several views.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from rulegen.learning.compact.state import CELLS, FURTHER_VALUE, Ints
from rulegen.trees.bins import ValueBins
from rulegen.trees.nodes import Floats
from rulegen.trees.training import Training

_MOST_COLUMNS = 100
_MOST_CUTS = 40
_MOST_VIEWS = 5  # of one column
_OWN_CELLS = CELLS - 2  # of a view, besides the missing cell and the last
_SHARED_CELLS = 20  # of a text column with more values than cells
_BEARABLE_LOSS = 0.01  # the share of rows that a column's few cuts may blur
_BEARABLE_DISCORD = 0.2  # or their share of the rows that disagree with their cell
_CHANCE_LOSS = 3.0  # rows, times the root of the number of cuts
_NEVER_LISTED = 1 << 16


@dataclass(frozen=True)
class Cells:
    columns: Ints  # the binned columns that the search uses, each once for every view
    of_bin: list[Ints]  # for each of them, every bin's cell
    ordered: NDArray[np.bool_]
    listing_cost: Ints

    @property
    def has_further_views(self) -> bool:
        """If so, a flattened tree is a poor start: one of its tests may span several views."""
        return len(np.unique(self.columns)) < len(self.columns)


def choose_cells(training: Training, use: list[Floats]) -> Cells:
    """`use` is, by column and bin, what cutting there is worth."""
    binned = training.binned
    by_column = np.array([column.sum() for column in use])
    columns = np.sort(np.argsort(-by_column, kind="stable")[:_MOST_COLUMNS])
    columns = columns[by_column[columns] > 0]
    viewed, of_bin, listing_cost = [], [], []
    for column in columns:
        bins = binned.columns[column]
        if isinstance(bins, ValueBins):
            views = _value_views(training, column, bins)
        else:
            views = _ordered_views(training, column, use[column])
        for cells in views:
            listing = np.zeros(CELLS, np.int64)
            if isinstance(bins, ValueBins):
                listing += FURTHER_VALUE * np.bincount(cells, minlength=CELLS)
                listing[cells[-1]] += _NEVER_LISTED * bool(bins.rare)
            viewed.append(column)
            of_bin.append(cells)
            listing_cost.append(listing)
    columns = np.array(viewed, np.int64)
    return Cells(columns, of_bin, binned.is_ordered[columns], np.array(listing_cost))


def _ordered_views(training: Training, column: int, use: Floats) -> list[Ints]:
    """A few cuts will do, unless the classes change more often than they can follow."""

    def cut_at(cuts: Ints) -> Ints:
        return np.append(0, 1 + cuts.searchsorted(np.arange(1, len(use))))

    cuts = np.arange(1, len(use) - 1)
    if len(cuts) <= _MOST_CUTS:
        return [cut_at(cuts)]
    # Even steps of use take every strong cut, and are dense where the trees hesitate.
    running = use[cuts].cumsum()
    steps = (np.arange(_MOST_CUTS) + 0.5) / _MOST_CUTS * running[-1]
    few = cut_at(np.unique(cuts[running.searchsorted(steps)]))
    cuts = cuts[use[cuts] > 0]
    cuts = np.sort(cuts[np.argsort(-use[cuts], kind="stable")[: _MOST_VIEWS * _OWN_CELLS]])
    counts = _class_totals(training, column, None)
    agreed = _agreement(counts, few)
    bearable = max(_BEARABLE_LOSS * training.rows, _BEARABLE_DISCORD * (training.rows - agreed))
    if _agreement(counts, cut_at(cuts)) - agreed <= bearable + _CHANCE_LOSS * sqrt(len(cuts)):
        return [few]
    views = -(-len(cuts) // _OWN_CELLS)
    return [cut_at(cuts[view::views]) for view in range(views)]


def _agreement(counts: Floats, cells: Ints) -> float:
    """Return how many rows can expect another row of their cell to be of their class."""
    merged = np.add.reduceat(counts, np.flatnonzero(np.diff(cells, prepend=-1)))
    return float(((merged * (merged - 1)).sum(axis=1) / (merged.sum(axis=1) - 1).clip(1)).sum())


def _value_views(training: Training, column: int, bins: ValueBins) -> list[Ints]:
    """The most telling values get a cell each. The others share with those that lean alike."""
    if bins.count <= CELLS:
        return [np.arange(bins.count)]
    weights = _class_totals(training, column, training.weights)[1 : 1 + len(bins.values)]
    totals = weights.sum(axis=1, keepdims=True).clip(1e-9)
    lean = weights / totals - training.class_weights / training.class_weights.sum()
    favoured = lean.argmax(axis=1)
    ranked = np.argsort(-(totals * lean**2).sum(axis=1), kind="stable")
    lone, rest = np.split(ranked, [max(0, _OWN_CELLS + 1 - _SHARED_CELLS - len(set(favoured)))])
    rest = rest[np.lexsort((lean[rest].max(axis=1), favoured[rest]))]
    # Values that favour different classes never share a cell.
    steps = np.arange(len(rest)) * _SHARED_CELLS // len(rest) + favoured[rest]
    groups = np.full(bins.count, -1)
    groups[1 + lone] = np.arange(len(lone))
    groups[1 + rest] = len(lone) + np.unique(steps, return_inverse=True)[1]
    views = []
    for view in range(min(groups.max() // _OWN_CELLS + 1, _MOST_VIEWS)):
        is_own = groups // _OWN_CELLS == view
        # The last cell is for the rare values, and those of the other views.
        cells = np.where(is_own, 1 + groups % _OWN_CELLS, CELLS - 1)
        cells[0] = 0
        views.append(cells)
    return views


def _class_totals(training: Training, column: int, weights: Floats | None) -> Floats:
    """Return the rows, or their weights, by bin and class."""
    bins, classes = training.binned.columns[column].count, len(training.labels)
    places = training.binned.codes[column].astype(np.intp) * classes + training.classes
    return np.bincount(places, weights, bins * classes).reshape(-1, classes).astype(np.float64)
