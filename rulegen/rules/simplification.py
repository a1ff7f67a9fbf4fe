"""Logical simplification: a shorter rule set that gives every row the same label."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from rulegen.rules.comments import off_the_measurement
from rulegen.rules.cover import BoxIndex, Budget, Undecided
from rulegen.rules.model import (
    Among,
    Commented,
    Condition,
    Label,
    Missing,
    Rule,
    RuleSet,
    comparisons,
)
from rulegen.rules.printing import format_name
from rulegen.rules.regions import Box, Seen, Space
from rulegen.rules.shortening import Entry, shorten


def simplify_rules(
    rules: RuleSet,
    domain: Mapping[str, Seen] | None = None,
    budget: Budget | None = None,
    *,
    are_leaves: bool = False,
) -> RuleSet:
    """Return unmeasured rules, with no more conditions, that give every row the same label.

    With `domain`, only rows made of what it saw are considered. Rules keep their names, and
    columns that are no longer tested are no longer declared. `are_leaves` promises that every row
    fits exactly one rule, which makes the work quicker.
    """
    budget = budget or Budget()
    space = Space(rules.columns, rules.all_rules, domain)
    entries = [
        Entry(number, box, rule.label)
        for number, (rule, box) in enumerate(zip(rules.all_rules, space.boxes, strict=True))
    ]
    entries[-1].label = _best_default(rules, space, budget, are_leaves)
    return _rebuild(rules, space, shorten(space, entries, budget, are_leaves))


def _best_default(rules: RuleSet, space: Space, budget: Budget, are_leaves: bool) -> Label:
    """Return the most common consequent, provided that no row needs the present default."""
    rows = Counter({rules.default.label: 0})
    for rule in rules.all_rules:
        rows[rule.label] += rule.counts.support if rule.counts else 0
    [(commonest, _)] = rows.most_common(1)
    if are_leaves or commonest == rules.default.label:
        return commonest
    index = BoxIndex(space, space.boxes, (rule.label for rule in rules.all_rules), budget)
    try:
        reached = index.reaching({}, index.possible, 1 << len(rules.rules)) is not None
    except Undecided:
        reached = True
    return rules.default.label if reached else commonest


def _rebuild(rules: RuleSet, space: Space, entries: list[Entry]) -> RuleSet:
    *kept, last = entries
    boxes = {entry.origin: entry.box for entry in kept} | {len(rules.rules): last.box}
    rewritten: dict[int, Rule] = {}
    orphans: list[str] = []  # the comments of removed rules, which go to the next rule that stays
    for number, rule in enumerate(rules.all_rules):
        if number in boxes:
            rewritten[number] = _rewrite(rule, boxes[number], space, orphans)
            orphans = []
        elif comments := _loose_comments(rule, *rule.conditions):
            orphans += [f" From rule {format_name(rule.name)}, which was simplified away:"]
            orphans += comments
    tested = {column for box in boxes.values() for column in box}
    unused = _loose_comments(*(column for column in rules.columns if column.name not in tested))
    return replace(
        rules,
        columns=tuple(column for column in rules.columns if column.name in tested),
        rules=tuple(rewritten[entry.origin] for entry in kept),
        default=replace(rewritten[len(rules.rules)], label=last.label),
        comments=off_the_measurement(rules.comments, unused),
    ).without_counts()


def _rewrite(rule: Rule, box: Box, space: Space, orphans: list[str]) -> Rule:
    written: dict[str, list[Condition]] = {}
    for condition in rule.conditions:
        written.setdefault(condition.column, []).append(condition)
    conditions: list[Condition] = []
    for column, old in written.items():
        plain = space.axes[column].conditions(box[column]) if column in box else ()
        # The author's own spelling stays, unless it is the longer.
        new = [
            min([*(c for c in old if space.mask(c) == space.mask(test)), test], key=_length)
            for test in plain
        ]
        moved = _loose_comments(*(gone for gone in old if all(gone is not test for test in new)))
        if moved and new:
            new[0] = replace(new[0], comments=(*moved, *new[0].comments))
        else:
            orphans = orphans + moved
        conditions += new
    return Rule(rule.name, tuple(conditions), rule.label, comments=(*orphans, *rule.comments))


def _loose_comments(*parts: Commented) -> list[str]:
    """Return the comments of parts that are going away, as plain lines to put above another."""
    return [str(comment) for part in parts for comment in part.comments]


def _length(condition: Condition) -> tuple[int, ...]:
    if isinstance(condition, Missing):
        return (0,)
    listing = (len(condition.values), condition.negated) if isinstance(condition, Among) else (1, 0)
    return comparisons(condition), condition.or_missing, *listing
