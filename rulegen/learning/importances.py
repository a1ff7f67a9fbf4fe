"""How much each column contributes to a rule list."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulegen.rules.model import RuleSet


def column_importances(rules: RuleSet, counts: NDArray[Any]) -> dict[str, float]:
    """Return each tested column's share of the information that the rules give about the class.

    `counts[r, c]` is the number, or weight, of the rows of class `c` that rule `r` decides, the
    default last. A rule splits the rows that reach it into those it takes and those it passes on;
    the information gain of that split is divided evenly among the rule's columns.
    """
    reaching = _bits(np.cumsum(counts[::-1], axis=0)[::-1])
    gains = np.maximum(reaching[:-1] - _bits(counts[:-1]) - reaching[1:], 0)
    shares = dict.fromkeys((column.name for column in rules.tested_columns), 0.0)
    for rule, gain in zip(rules.rules, gains / (gains.sum() or 1), strict=True):
        columns = {condition.column for condition in rule.conditions}
        for column in columns:
            shares[column] += float(gain) / len(columns)
    return shares


def _bits(counts: NDArray[Any]) -> NDArray[np.float64]:
    """Return the entropy of each row of class counts, times its total."""
    totals = counts.sum(axis=1, keepdims=True)
    odds = np.divide(totals, counts, out=np.ones(counts.shape), where=counts > 0)
    return np.asarray((counts * np.log2(odds)).sum(axis=1))
