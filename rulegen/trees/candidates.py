"""Every split of one column at one node, read from the memory that the builder searched in."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulegen.trees.bins import MISSING_BIN
from rulegen.trees.cells import (
    CLASSES,
    FEW_VALUED,
    MANY_VALUED,
    NODE_LINE,
    ORDERED,
    ROW_DUST,
    ROWS,
    TOTAL,
    WEIGHT,
    Method,
)
from rulegen.trees.criteria import TINY
from rulegen.trees.grower import Grower, Part, Run
from rulegen.trees.nodes import NONE, Floats, Integers
from rulegen.trees.settings import BEST


class Split(NamedTuple):
    sides: Integers  # the branch of each occupied bin
    missing: int  # the branch that the score gave the missing values, or NONE
    weights: Floats  # [branch, class]
    gain: float  # by the criterion, before any ratio or charge
    is_allowed: bool  # by `min_leaf`


def weigh_column(grower: Grower, part: Part, column: int) -> "Weighed":
    kind, bin_count = grower.layout.kinds[column], grower.bin_counts[column : column + 1]

    def run(kind: int) -> Run:
        offsets = np.append(0, bin_count)
        alone = replace(
            grower,
            data=grower.data._replace(codes=grower.data.codes[column : column + 1]),
            bin_counts=bin_count,
            method=grower.method._replace(lists_all=True),
            limits=grower.limits._replace(columns=1, min_split=0.0),
            layout=grower.layout._replace(kinds=np.array([kind]), offsets=offsets, slots=0),
        )
        return alone.run(part, levels=1)

    searched = run(kind)
    is_chance = kind == MANY_VALUED and searched.findings.splits[0]["candidates"] == NONE
    searched = run(FEW_VALUED) if is_chance else searched
    return Weighed(searched, grower.method, part.weights > 0, kind == ORDERED, is_chance)


@dataclass(frozen=True, eq=False)
class Weighed:
    """Splits are known by their index. A branch a value is the only split, with index 0."""

    run: Run
    method: Method
    has_class: NDArray[np.bool_]
    is_ordered: bool
    is_chance: bool  # the column has many values, and fits no better than chance

    @cached_property
    def found(self) -> np.void:
        found: np.void = self.run.findings.splits[0]
        return found

    @property
    def by_value(self) -> bool:
        return bool(self.found["candidates"] == 0)

    @property
    def charge(self) -> float:
        return float(self.found["charge"])

    @property
    def homes(self) -> Integers:
        """By class: the bin that missing values were counted in."""
        homes: Integers = self.run.findings.homes[0]
        return homes

    @property
    def rows(self) -> float:
        """The rows that the splits divide."""
        return float(self.run.scratch.lines[TOTAL, ROWS])

    @property
    def known(self) -> float:
        """Their share of the node's weight."""
        lines = self.run.scratch.lines
        return float(lines[TOTAL, WEIGHT] / lines[NODE_LINE, WEIGHT])

    @cached_property
    def lines(self) -> Integers:
        """The lines of cells that the splits divide."""
        has_missing = self.run.scratch.cells[0, ROWS] > ROW_DUST
        first = 0 if has_missing and self.method.missing == BEST and not self.by_value else 1
        return np.arange(first, self.found["values"] + 1)

    @cached_property
    def bins(self) -> Integers:
        return self.run.scratch.bins[self.lines]

    @cached_property
    def ranked(self) -> list[int]:
        """The splits, best first."""
        if self.by_value or not self.found["values"]:
            return [0] if self.found["values"] else []
        scores = self.run.scratch.candidates["score"][1 : self.found["candidates"] + 1]
        return [int(i) + 1 for i in np.argsort(-np.round(scores / TINY), kind="stable")]

    @property
    def singles(self) -> list[int]:
        """Among all the partitions of text, those of one value against the rest."""
        if self.found["candidates"] < 1:
            return []
        return [1 << i for i in range(len(self.lines) - 1)] + [int(self.found["candidates"])]

    @property
    def best_index(self) -> int | None:
        if self.is_chance or not self.ranked or self.found["gain"] == -np.inf:
            return None
        return int(self.found["chosen"])

    @property
    def best(self) -> Split | None:
        return None if self.best_index is None else self.split(self.best_index)

    def matching(self, sides: Integers) -> int | None:
        """Return the split that sends the occupied bins to these branches."""
        indexes = self.ranked
        if self.is_ordered:  # a cut is listed at its place, or twice at double that
            below = int(np.count_nonzero(sides[self.bins != MISSING_BIN] == 0))
            indexes = [i for i in (below, 2 * below - 1, 2 * below) if 0 < i <= len(indexes)]
        same = (i for i in indexes if self.by_value or len(set(self._sides(i) ^ sides)) == 1)
        return next(same, None)

    def split(self, index: int) -> Split:
        cells = self.run.scratch.cells[self.lines, : CLASSES + np.count_nonzero(self.has_class)]
        sides = self.bins - 1 if self.by_value else self._sides(index)
        count = self.run.tree.bin_counts[0] - 1 if self.by_value else 2
        sums = np.zeros((count, cells.shape[1]))
        np.add.at(sums, sides, cells)
        weights = np.zeros((count, len(self.has_class)))
        weights[:, self.has_class] = sums[:, CLASSES:]
        missing = sides[0] if self.bins[0] == MISSING_BIN else self.found["missing"]
        gain = max(float(self.run.scratch.candidates["score"][index]) * self.known, 0.0)
        is_allowed = np.count_nonzero(sums[:, ROWS] >= self.method.min_leaf) >= 2
        return Split(sides, int(missing), weights, gain, bool(is_allowed))

    def _sides(self, index: int) -> Integers:
        candidates = self.run.scratch.candidates
        sides = np.ones(self.lines[-1] + 1, np.int64)
        while index:
            index, line, _ = candidates[index].item()
            sides[line] = 0
        sides = sides[self.lines]
        # Text is named by its shorter list of values.
        return 1 - sides if not self.is_ordered and 2 * sides.sum() < len(sides) else sides
