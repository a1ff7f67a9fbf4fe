"""What rules mean, one row at a time. Every faster scorer is tested against this one."""

from collections.abc import Mapping
from typing import Any

from rulegen.rules.model import Among, Condition, Missing, Rule, RuleSet, Value

# Values are of their column's type, text is already trimmed, and None is missing.
Row = Mapping[str, Value | None]


def holds(condition: Condition, value: Any) -> bool:
    if isinstance(condition, Missing):
        return (value is None) != condition.negated
    if value is None:
        return condition.or_missing
    if isinstance(condition, Among):
        return (value in condition.values) != condition.negated
    low, high = condition.low, condition.high
    above = low is None or value > low.value or (low.inclusive and value == low.value)
    below = high is None or value < high.value or (high.inclusive and value == high.value)
    return bool(above and below)


def deciding_rule(rules: RuleSet, row: Row) -> Rule:
    for rule in rules.rules:
        if all(holds(condition, row[condition.column]) for condition in rule.conditions):
            return rule
    return rules.default
