"""The search for a list that gets every true label right.

Labels that follow such a law have no noise, and the forest's opinion could only blur them.
"""

from functools import partial
from itertools import chain
from typing import NamedTuple

from rulegen.learning.compact.encoding import make_problem
from rulegen.learning.compact.field import Field
from rulegen.learning.compact.run import LONG_LIST, Run
from rulegen.learning.compact.state import Lines

_MOST_ERRORS = 0.2  # the forest's errors, as a share of the default's, that rule out a clean law
_LEAST_ROWS = 200  # a clean law is believed only with this many rows, and more for each condition
_ROWS_A_CONDITION = 20
_TRIAL_ROWS = 3000
_IMPURITY = 4  # a row that a rule wrongs costs this many that are wrongly left to the default
_FIRST_PRICE = 1 / 32  # of the default's losses
_LAST_PRICE = 0.4
_RULE_PRICE = 2.0  # a rule that mends only a row or two is memory, not law
_HEAT = 4.0


class _Law(NamedTuple):
    lines: Lines
    cost: float


def exact_law(field: Field) -> Lines | None:
    """Return a faultless list, if one is found that is too short to be a coincidence."""
    lesson = field.lesson
    longest = (len(lesson.errors) - _LEAST_ROWS) / _ROWS_A_CONDITION
    if longest < 1 or lesson.errors.sum() > _MOST_ERRORS * lesson.true_losses.sum(axis=0).min():
        return None
    laws = chain(*field.each(partial(_laws, field, longest), (0, 1)))
    best = min(laws, key=lambda law: (len(law.lines), law.cost), default=None)
    return best.lines if best else None


def _laws(field: Field, longest: float, default_rank: int) -> list[_Law]:
    """Search on some of the rows, and on all only if a law holds for those."""
    start, true_losses = field.default_only(default_rank), field.lesson.true_losses
    losses, codes = true_losses * _IMPURITY, field.lesson.training.binned.codes
    losses[:, start[0, -1]] = true_losses[:, start[0, -1]]
    for step in sorted({len(losses) // _TRIAL_ROWS + 1, 1}, reverse=True):
        problem = make_problem(field.cells, codes[:, ::step], losses[::step])
        run = field.run(problem, start, default_rank)
        _mend(run, longest)
        if run.loss > 0:
            return []
        start = run.lines

    def if_a_law() -> list[_Law]:
        return [_Law(run.lines, run.cost)] if run.loss == 0 and run.conditions <= longest else []

    laws = if_a_law()
    for heat in (_HEAT, _HEAT, 0):
        run.stir(_LAST_PRICE, heat, _RULE_PRICE)
        laws += if_a_law()
    return laws if run.loss == 0 else []  # or some of its rules did not earn their price


def _mend(run: Run, longest: float) -> None:
    """Add wide, pure rules first, and then search for as long as the losses fall quickly."""

    def is_hopeful() -> bool:
        return run.loss > 0 and run.rules < LONG_LIST and run.conditions < 3 * longest

    run.refit(_LAST_PRICE)
    price, loss = run.loss * _FIRST_PRICE, float("inf")
    while price > _LAST_PRICE and is_hopeful():
        run.extend(price, trials=30 + 3 * run.rules)
        price /= 2
    while run.loss < 0.8 * loss and is_hopeful():
        loss = run.loss
        run.stir(_LAST_PRICE, _HEAT, _RULE_PRICE)
