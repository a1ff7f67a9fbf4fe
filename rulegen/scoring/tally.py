"""Rows counted by deciding rule and actual label. Every statistic derives from these counts."""

from collections import Counter
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulegen.data.table import CodedColumn, Table, TableColumn
from rulegen.rules.model import Counts, Label, RuleSet, number_label


class Group(NamedTuple):
    deciders: tuple[int, ...]  # for each rule set, a place in its `all_rules`
    actual: Label | None  # None where the target is missing, or was not asked for


Tally = Counter[Group]


def tally_decisions(decisions: Sequence[NDArray[Any]], table: Table, target: str | None) -> Tally:
    if table.rows == 0:
        return Counter()
    codes, labels = _label_codes(table.columns[target]) if target is not None else (0, [None])
    shape = (*(int(decided.max()) + 1 for decided in decisions), len(labels))
    keys = np.ravel_multi_index((*decisions, codes), shape, mode="wrap")  # -1 is the last label
    if prod(shape) <= max(table.rows, 4096):
        counts = np.bincount(keys)
        keys = np.flatnonzero(counts)
        counts = counts[keys]
    else:
        keys, counts = np.unique(keys, return_counts=True)
    groups = np.column_stack(np.unravel_index(keys, shape)).tolist()
    return Counter(
        {
            Group(tuple(group[:-1]), labels[group[-1]]): count
            for group, count in zip(groups, counts.tolist(), strict=True)
        }
    )


def row_labels(column: TableColumn) -> list[Label | None]:
    codes, labels = _label_codes(column)
    return [labels[code] for code in codes.tolist()]


def rule_counts(rules: RuleSet, tally: Tally, which: int = 0) -> list[Counts]:
    """Return the counts of `all_rules` over the rows that have a label.

    `which` is the place of `rules` among the rule sets that were tallied.
    """
    labels = [rule.label for rule in rules.all_rules]
    support, right = [0] * len(labels), [0] * len(labels)
    for (deciders, actual), rows in tally.items():
        if actual is not None:
            rule = deciders[which]
            support[rule] += rows
            right[rule] += rows * (actual == labels[rule])
    return list(map(Counts, support, right))


def _label_codes(column: TableColumn) -> tuple[NDArray[Any], list[Label | None]]:
    if isinstance(column, CodedColumn):
        return column.codes, [*column.levels, None]
    distinct = np.unique(column.values)  # NaN sorts last, and is found there
    labels = (None if x != x else number_label(x) for x in distinct.tolist())
    return distinct.searchsorted(column.values), list(labels)
