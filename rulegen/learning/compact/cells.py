"""Bins merged into the few cells that the search tells apart, guided by the forest."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rulegen.learning.compact.state import CELLS, FURTHER_VALUE, Ints
from rulegen.trees.bins import ValueBins
from rulegen.trees.nodes import Floats
from rulegen.trees.training import Training

_MOST_COLUMNS = 100
_MOST_CUTS = 40
_LONE_VALUES = 40  # of a text column with more values than cells
_NEVER_LISTED = 1 << 16


@dataclass(frozen=True)
class Cells:
    columns: Ints  # the binned columns that the search uses
    of_bin: list[Ints]  # for each of them, every bin's cell
    ordered: NDArray[np.bool_]
    listing_cost: Ints


def choose_cells(training: Training, use: list[Floats]) -> Cells:
    """`use` is, by column and bin, what cutting there is worth."""
    binned = training.binned
    by_column = np.array([column.sum() for column in use])
    columns = np.sort(np.argsort(-by_column, kind="stable")[:_MOST_COLUMNS])
    columns = columns[by_column[columns] > 0]
    of_bin, listing_cost = [], np.zeros((len(columns), CELLS), np.int64)
    for column, listing in zip(columns, listing_cost, strict=True):
        bins = binned.columns[column]
        if isinstance(bins, ValueBins):
            of_bin.append(cells := _value_cells(training, column, bins))
            listing += FURTHER_VALUE * np.bincount(cells, minlength=CELLS)
            listing[cells[-1]] += _NEVER_LISTED * bool(bins.rare)
        else:
            of_bin.append(_ordered_cells(use[column]))
    return Cells(columns, of_bin, binned.is_ordered[columns], listing_cost)


def _ordered_cells(use: Floats) -> Ints:
    cuts = np.arange(1, len(use) - 1)
    if len(cuts) > _MOST_CUTS:
        # Even steps of use take every strong cut, and are dense where the trees hesitate.
        running = use[cuts].cumsum()
        steps = (np.arange(_MOST_CUTS) + 0.5) / _MOST_CUTS * running[-1]
        cuts = np.unique(cuts[running.searchsorted(steps)])
    return np.append(0, 1 + cuts.searchsorted(np.arange(1, len(use))))


def _value_cells(training: Training, column: int, bins: ValueBins) -> Ints:
    """The most telling values get a cell each. The others share with those that lean alike."""
    if bins.count <= CELLS:
        return np.arange(bins.count)
    classes = len(training.labels)
    places = training.binned.codes[column].astype(np.intp) * classes + training.classes
    weights = np.bincount(places, training.weights, bins.count * classes).reshape(-1, classes)
    weights = weights[1 : 1 + len(bins.values)]
    totals = weights.sum(axis=1, keepdims=True).clip(1e-9)
    lean = weights / totals - training.class_weights / training.class_weights.sum()
    ranked = np.argsort(-(totals * lean**2).sum(axis=1), kind="stable")
    lone, rest = ranked[:_LONE_VALUES], ranked[_LONE_VALUES:]
    rest = rest[np.lexsort((lean[rest].max(axis=1), lean[rest].argmax(axis=1)))]
    cells = np.full(bins.count, CELLS - 1)  # the last is for the rare values
    cells[0], cells[1 + lone] = 0, 1 + np.arange(_LONE_VALUES)
    shared = CELLS - 2 - _LONE_VALUES
    cells[1 + rest] = 1 + _LONE_VALUES + np.arange(len(rest)) * shared // len(rest)
    return cells
