"""What the split search works on.

`cells` has a line for the missing values and then one for each bin that the node occupies. A line
holds rows, weight, and the weight of each class that the node holds.
"""

from typing import NamedTuple

import numpy as np

from rulegen.trees.bins import FEW_VALUES, Binned
from rulegen.trees.criteria import CRITERIA, add_class
from rulegen.trees.kernels import subroutine
from rulegen.trees.nodes import Floats, Integers, Records
from rulegen.trees.settings import MISSING_STRATEGIES, Settings

subroutine(add_class)  # which its own file cannot do without importing numba

ROWS, WEIGHT, CLASSES = range(3)  # places in a line
NODE_LINE, TOTAL, MIX, AXIS, NEXT_AXIS = range(5)  # lines of `Scratch.lines`
ORDERED, FEW_VALUED, MANY_VALUED = range(3)  # kinds of column

ROW_DUST = 1e-6  # what adding and subtracting parts of rows can leave behind

# A two-way split, whose branch 0 is that of the earlier candidate `base`, plus one line of cells.
# Candidate 0 is the empty branch that all start from, and has the score of a branch a value.
_CANDIDATE = np.dtype([("base", np.int64), ("line", np.int64), ("score", np.float64)])

FINDING = np.dtype(
    [
        ("gain", np.float64),  # by the criterion, before any ratio; -inf when nothing splits
        ("score", np.float64),
        ("rank", np.float64),  # what columns are compared by
        ("charge", np.float64),  # what choosing a threshold took from the gain
        ("values", np.int64),  # the bins occupied, besides the missing one
        ("candidates", np.int64),  # two-way splits scored; 0 for a branch a value, NONE for none
        ("chosen", np.int64),  # which of them
        ("cut", np.int64),
        ("missing", np.int64),  # the branch that scored best with the missing values, or NONE
    ]
)


class Method(NamedTuple):
    criterion: int
    missing: int
    multiway: bool
    min_leaf: float
    exhaustive_values: int  # the most values whose partitions may all be tried
    lists_all: bool  # try them all even where ordering is enough


class Scratch(NamedTuple):
    cells: Floats
    bins: Integers  # the bin of each line of cells
    lines: Floats
    sums: Floats  # the line of each candidate's branch 0
    candidates: Records
    homes: Integers  # by place in a line: the bin that took the class's missing values


def make_method(settings: Settings, exhaustive_values: int) -> Method:
    return Method(
        CRITERIA.index(settings.criterion),
        MISSING_STRATEGIES.index(settings.missing),
        bool(settings.multiway),
        settings.min_leaf - ROW_DUST,
        exhaustive_values,
        lists_all=False,
    )


def column_kinds(binned: Binned) -> Integers:
    is_many = binned.bin_counts > 1 + FEW_VALUES
    return np.where(binned.is_ordered, ORDERED, np.where(is_many, MANY_VALUED, FEW_VALUED))


def make_scratch(most_bins: int, classes: int, exhaustive_values: int) -> Scratch:
    width = CLASSES + classes
    candidates = max(2 * most_bins, 1 << exhaustive_values)
    return Scratch(
        np.empty((most_bins + 1, width)),
        np.empty(most_bins + 1, np.int64),
        np.empty((NEXT_AXIS + 1, width)),
        np.empty((candidates, width)),
        np.empty(candidates, _CANDIDATE),
        np.zeros(width, np.int64),
    )


@subroutine
def weighted_purity(criterion: int, table: Floats, line: int, lines: Floats, width: int) -> float:
    """Return a line's purity, times its share of the total."""
    purity = 0.0
    scale = 1 / table[line, WEIGHT]
    for place in range(CLASSES, width):
        purity = add_class(criterion, purity, table[line, place] * scale, lines[MIX, place])
    return purity * float(table[line, WEIGHT] / lines[TOTAL, WEIGHT])
