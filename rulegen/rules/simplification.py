"""Logical simplification: a shorter rule set that gives every row the same label."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from rulegen.rules.cover import BoxIndex, Budget, Undecided
from rulegen.rules.model import Among, Condition, Label, Missing, Rule, RuleSet, comparisons
from rulegen.rules.regions import Box, Seen, Space
from rulegen.rules.shortening import Entry, Shortener


def simplify_rules(
    rules: RuleSet, domain: Mapping[str, Seen] | None = None, budget: Budget | None = None
) -> RuleSet:
    """Return unmeasured rules, with no more conditions, that give every row the same label.

    With `domain`, only rows made of what it saw are considered. Rules keep their names, and
    columns that are no longer tested are no longer declared.
    """
    budget = budget or Budget()
    space = Space(rules.columns, rules.all_rules, domain)
    entries = [
        Entry(number, box, rule.label)
        for number, (rule, box) in enumerate(zip(rules.all_rules, space.boxes, strict=True))
    ]
    entries[-1].label = _best_default(rules, space, budget)
    return _rebuild(rules, space, Shortener(space, entries, budget).shorten())


def _best_default(rules: RuleSet, space: Space, budget: Budget) -> Label:
    """Return the most common consequent, provided that no row needs the present default."""
    rows = Counter({rules.default.label: 0})
    for rule in rules.all_rules:
        rows[rule.label] += rule.counts.support if rule.counts else 0
    [(commonest, _)] = rows.most_common(1)
    if commonest == rules.default.label:
        return commonest
    index = BoxIndex(space, space.boxes, budget)
    try:
        reached = index.reaching({}, index.possible, 1 << len(rules.rules)) is not None
    except Undecided:
        reached = True
    return rules.default.label if reached else commonest


def _rebuild(rules: RuleSet, space: Space, entries: list[Entry]) -> RuleSet:
    *kept, last = entries
    shorter = tuple(_rewrite(rules.rules[entry.origin], entry.box, space) for entry in kept)
    default = replace(rules.default, label=last.label, counts=None)
    result = replace(rules, rules=shorter, default=default, measurement=None)
    return replace(result, columns=result.tested_columns)


def _rewrite(rule: Rule, box: Box, space: Space) -> Rule:
    conditions = []
    for column, mask in box.items():
        own = [condition for condition in rule.conditions if condition.column == column]
        for plain in space.axes[column].conditions(mask):
            same = (c for c in own if space.mask(c) == space.mask(plain))
            conditions.append(min([*same, plain], key=_length))
    return Rule(rule.name, tuple(conditions), rule.label, comments=rule.comments)


def _length(condition: Condition) -> tuple[int, ...]:
    if isinstance(condition, Missing):
        return (0,)
    listing = (len(condition.values), condition.negated) if isinstance(condition, Among) else (1, 0)
    return comparisons(condition), condition.or_missing, *listing
