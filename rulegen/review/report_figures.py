"""What the report shows, worked out from the rules and their tally."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from rulegen.learning.importances import column_importances
from rulegen.rules.model import Column, Label, Rule, RuleSet, Value, literals
from rulegen.scoring.evaluation import Evaluation, RuleFigures
from rulegen.scoring.tally import Tally
from rulegen.scoring.uncertainty import wilson_interval


class Step(NamedTuple):
    """A rule, as rows meet it on their way down the list."""

    rule: Rule
    figures: RuleFigures
    reaching: int
    interval: tuple[float, float] | None  # where its true confidence probably lies


class Field(NamedTuple):
    column: Column
    choices: list[Value]  # the text values that the rules name
    other: str  # a text value that they do not


def steps(rules: RuleSet, result: Evaluation) -> list[Step]:
    found, reaching = [], result.rows
    for rule, figures in zip(rules.all_rules, result.rules, strict=True):
        interval = wilson_interval(figures.right, figures.rows) if figures.rows else None
        found.append(Step(rule, figures, reaching, interval))
        reaching -= figures.rows
    return found


def colours(result: Evaluation) -> dict[Label, int]:
    """Number the labels, the most often predicted first, as the palette is short."""
    ranked = sorted(result.classes, key=lambda figures: -figures.predicted)
    return {figures.label: place for place, figures in enumerate(ranked)}


def importances(rules: RuleSet, tally: Tally) -> list[tuple[str, float]]:
    labels = sorted({group.actual for group in tally if group.actual is not None})
    places = {label: place for place, label in enumerate(labels)}
    counts = np.zeros((len(rules.all_rules), len(labels)))
    for (deciders, actual), rows in tally.items():
        if actual is not None:
            counts[deciders[0], places[actual]] += rows
    return sorted(column_importances(rules, counts).items(), key=lambda item: -item[1])


def fields(rules: RuleSet) -> list[Field]:
    named: defaultdict[str, set[Value]] = defaultdict(set)
    for rule in rules.rules:
        for condition in rule.conditions:
            named[condition.column].update(v for v in literals(condition) if isinstance(v, str))
    found = []
    for column in rules.tested_columns:
        other = "other"
        while other in named[column.name]:
            other += "*"
        found.append(Field(column, sorted(named[column.name]), other))
    return found
