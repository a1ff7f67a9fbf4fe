"""The single changes that the search makes to a list. Each is logged, so that it can be undone."""

from typing import Any

from rulegen.learning.compact.bits import draw
from rulegen.learning.compact.climbing import FAIR, best_position, climb
from rulegen.learning.compact.placing import describe, toggle
from rulegen.learning.compact.state import Draft, Hints, History, Problem, Scratch
from rulegen.trees.kernels import signed, subroutine

# These two change the list only for the better:
REFIT = 0  # fit a rule again, or delete it if it does not earn its price
GROW = 1  # add a rule around a row
# These disturb it, whatever that costs:
INSERT = 2  # add a rule around a row that is decided wrongly
SHIELD = 3  # add an early rule around any row, so that later rules need not keep it out
DEFAULT = 4  # change the default to a row's class
WIDEN = 5  # drop one of a rule's tests
DELETE = 6

NO_SLOT = -1
_DEEPEST_HINT = 6


@subroutine
def make_move(
    problem: Problem,
    hints: Hints,
    draft: Draft,
    scratch: Scratch,
    history: History,
    move: int,
    subject: int,
) -> int:
    """Make a move around a row, or on a slot's rule. Return the slot that it put in, if any."""
    figures, rules, masks, full = draft.figures[0], draft.rules, draft.masks, problem.full
    slot, is_new = history.spare[figures.spare - 1], GROW <= move <= DEFAULT
    loss_weight, old_worth = signed(FAIR), 0
    if is_new:
        rules[slot].label = problem.ideal[subject]
        position = old_position = _start_rule(problem, hints, draft, slot, move, subject)
        if move <= INSERT and draw(figures, signed(8)) < 3:
            loss_weight = 1 + draw(figures, signed(FAIR // 2))
    else:
        rules[slot].label = rules[subject].label
        position = old_position = rules[subject].position
        tests = 0
        dropped = draw(figures, rules[subject].conditions) if move == WIDEN else -1
        for column in range(len(full)):
            masks[slot, column] = full[column] if tests == dropped else masks[subject, column]
            tests += masks[subject, column] != full[column]
        old_worth = figures.reward - _price_of(figures, rules[subject])
        toggle(problem, draft, subject, position)
        old_worth -= figures.reward

    is_wanted = move != DELETE
    if move <= SHIELD:
        gain = climb(problem, draft, scratch, slot, position, loss_weight)
        better = position if move == SHIELD else best_position(problem, draft, scratch.gains, slot)
        if better != position:
            position = better
            gain = climb(problem, draft, scratch, slot, position, signed(FAIR))
        if move <= GROW:
            worth = gain - _price_of(figures, rules[slot])
            # An equally good place is taken too, as it gives other rules other chances.
            is_wanted = worth > 0 and worth + (position != old_position) > old_worth
            if not is_wanted and old_worth > 0:
                toggle(problem, draft, subject, old_position)
                return NO_SLOT
    elif is_wanted:
        describe(problem, draft, scratch, slot)

    if not is_new:
        _log(figures, history, subject, old_position, signed(0))
    if not is_wanted:
        return NO_SLOT
    figures.spare -= 1
    toggle(problem, draft, slot, position)
    _log(figures, history, slot, position, signed(1))
    return signed(slot)


@subroutine
def _start_rule(
    problem: Problem, hints: Hints, draft: Draft, slot: int, move: int, row: int
) -> int:
    """Fill a slot with the first tests on a row's path through some tree, and return a position."""
    figures = draft.figures[0]
    for column in range(len(problem.full)):
        draft.masks[slot, column] = problem.full[column]
    if move == DEFAULT:
        return signed(figures.count - 1)
    node = hints.roots[draw(figures, len(hints.roots))]
    for _ in range(1 + draw(figures, signed(_DEEPEST_HINT))):
        column, mask = hints.nodes[node, 0], hints.nodes[node, 2]
        if column < 0:
            break
        branch = ~mask >> (problem.cells[row, column] - problem.first[column]) & 1
        draft.masks[slot, column] &= mask ^ -branch
        node = hints.nodes[node, 1] + branch
    latest: int = draft.rules[draft.owner[row]].position
    is_early = move == SHIELD or draw(figures, signed(4)) == 0
    return draw(figures, latest + 1) if is_early else latest


@subroutine
def _price_of(figures: Any, rule: Any) -> int:
    return signed(figures.price * rule.cost + figures.rule_price * (rule.conditions > 0))


@subroutine
def _log(figures: Any, history: History, slot: int, position: int, was_put_in: int) -> None:
    entry = figures.logged
    history.log[entry, 0], history.log[entry, 1], history.log[entry, 2] = slot, position, was_put_in
    figures.logged += 1


@subroutine
def settle(problem: Problem, draft: Draft, history: History, undo: bool) -> None:
    """Keep or undo the logged changes, and free the slots of the rules that are then out."""
    figures = draft.figures[0]
    while figures.logged:
        figures.logged -= 1
        slot = history.log[figures.logged, 0]
        if undo:
            toggle(problem, draft, slot, history.log[figures.logged, 1])
        if undo == history.log[figures.logged, 2]:
            history.spare[figures.spare] = slot
            figures.spare += 1
