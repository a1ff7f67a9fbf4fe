"""The compact algorithm, from training rows to rule sets."""

import numpy as np

from rulegen.learning.compact.cells import choose_cells
from rulegen.learning.compact.field import Field
from rulegen.learning.compact.finishing import finish
from rulegen.learning.compact.laws import exact_law
from rulegen.learning.compact.lesson import prepare_lesson
from rulegen.learning.compact.limiting import list_within
from rulegen.learning.compact.racing import race
from rulegen.learning.compact.run import UNLIMITED
from rulegen.learning.compact.state import Lines
from rulegen.rules.model import DEFAULT_RULE, Rule, RuleSet
from rulegen.trees.training import Training


def compact_rules(
    training: Training, seed: int, max_conditions: int | None = None, max_rules: int | None = None
) -> RuleSet:
    """Return unmeasured rules. Under a limit, they are the most accurate found that keep to it."""
    field = _field(training, seed)
    if field is None:
        return _default_only(training)
    lines = _best_list(field)
    if max_rules is not None or max_conditions is not None:
        limits = (
            UNLIMITED if n is None else min(n, UNLIMITED) for n in (max_conditions, max_rules)
        )
        lines = list_within(field, lines, *limits)
    return finish(field, lines)


def compact_path(training: Training, *, seed: int) -> list[RuleSet]:
    """Return rule sets of growing size, from one rule to the longest that could be of use."""
    field = _field(training, seed)
    if field is None:
        return []
    usual = _best_list(field)
    path = [finish(field, list_within(field, usual, UNLIMITED, UNLIMITED))]
    for limit in sorted({round(2 ** (step / 2)) for step in range(40)}):
        if limit < path[0].size.conditions:
            path.append(finish(field, list_within(field, usual, limit, UNLIMITED)))
    return sorted((rules for rules in path if rules.rules), key=lambda rules: rules.size.conditions)


def _best_list(field: Field) -> Lines:
    law = exact_law(field)
    return race(field) if law is None else law


def _field(training: Training, seed: int) -> Field | None:
    """Return nothing when no rule could help: one class, or no column that tells rows apart."""
    if np.count_nonzero(training.class_weights) < 2 or not training.binned.columns:
        return None
    rng = np.random.default_rng(seed % (1 << 64))
    lesson = prepare_lesson(training, rng)
    cells = choose_cells(lesson.training, lesson.gains)
    return Field.of(lesson, cells, rng) if len(cells.columns) else None


def _default_only(training: Training) -> RuleSet:
    weights = training.class_weights
    losses = -weights if training.costs is None else weights @ training.costs
    return RuleSet(
        training.target, (), (), Rule(DEFAULT_RULE, (), training.labels[losses.argmin()])
    )
