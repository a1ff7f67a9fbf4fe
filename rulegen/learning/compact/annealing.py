"""The search loop: disturb the list, repair it nearby, and keep or undo the result."""

from typing import Any

from rulegen.learning.compact.bits import draw
from rulegen.learning.compact.moves import (
    DELETE,
    GROW,
    INSERT,
    NO_SLOT,
    REFIT,
    WIDEN,
    make_move,
    settle,
)
from rulegen.learning.compact.placing import describe, toggle
from rulegen.learning.compact.state import (
    UNIT,
    Draft,
    Goal,
    Hints,
    History,
    Ints,
    Lines,
    Problem,
    Scratch,
)
from rulegen.trees.kernels import kernel, signed, subroutine

_MOST_REFITS = 15
_MOST_NEW_RULES = 4
_NEAR_ROWS = 6
MOST_MOVES = _MOST_REFITS + _MOST_NEW_RULES + 2  # in one trial


@kernel
def anneal(
    problem: Problem,
    hints: Hints,
    draft: Draft,
    scratch: Scratch,
    history: History,
    goal: Goal,
    additions: Lines,
    openings: Ints,
    trials: int,
    work: int,
    slack: int,
) -> None:
    """Append `additions`, refit each rule from the last up, and then run trials.

    A trial opens with one of the moves `openings`. It is kept if it loses less than a random part
    of `slack`. The trials end early once `work` steps are done.
    """
    figures, columns = draft.figures[0], len(problem.full)
    for line in range(len(additions)):
        figures.spare -= 1
        slot = history.spare[figures.spare]
        for column in range(columns):
            draft.masks[slot, column] = additions[line, column]
        draft.rules[slot].label = additions[line, columns]
        describe(problem, draft, scratch, slot)
        toggle(problem, draft, slot, figures.count - 1)
    _record(draft, history, goal)
    unswept, deadline = figures.count - 1, figures.work + work
    while unswept > 0 or (trials > 0 and figures.work < deadline):
        before = _worth(figures)
        if unswept > 0:
            unswept -= 1
            move, subject = signed(REFIT), draft.order[unswept]
        else:
            trials -= 1
            move = openings[draw(figures, len(openings))] if figures.count > 1 else INSERT
            move = move if figures.spare > 2 * MOST_MOVES else DELETE
            subject = _subject(problem, draft, move)
        opened = make_move(problem, hints, draft, scratch, history, move, subject)
        if move > GROW and figures.touched > 0:
            _repair(problem, hints, draft, scratch, history, move, opened)
        if move > GROW and opened != NO_SLOT:
            make_move(problem, hints, draft, scratch, history, signed(REFIT), opened)
        _record(draft, history, goal)
        allowed = draw(figures, draw(figures, signed(1024))) * slack >> 10
        settle(problem, draft, history, before - _worth(figures) > allowed)
        figures.work += 200


@subroutine
def _worth(figures: Any) -> int:
    prices = figures.price * figures.cost + figures.rule_price * figures.rules
    return signed(figures.reward - prices)


@subroutine
def _subject(problem: Problem, draft: Draft, move: int) -> int:
    """Choose the slot or the row for a move. Rows that most need a rule are likeliest to get it."""
    figures, rows = draft.figures[0], len(problem.ideal)
    if move >= WIDEN:
        return signed(draft.order[draw(figures, figures.count - 1)])
    row, regret_left = draw(figures, rows), draw(figures, signed(4 * UNIT))
    for _ in range(rows if move <= INSERT else 0):
        row = row + 1 if row + 1 < rows else 0
        regret_left -= problem.reward[problem.ideal[row], row] - draft.earned[row]
        figures.work += 2
        if regret_left < 0:
            break
    return row


@subroutine
def _repair(
    problem: Problem,
    hints: Hints,
    draft: Draft,
    scratch: Scratch,
    history: History,
    move: int,
    opened: int,
) -> None:
    """Refit the rules near the rows that a move took, and give rules to those it wronged."""
    figures, focus = draft.figures[0], history.focus
    for index in range(len(focus)):
        focus[index] = draft.touched[draw(figures, figures.touched)]
    # A widened rule needs its exceptions before other rules give way to it.
    for is_first in (True, False):
        if is_first == (move == WIDEN):
            for _ in range(_MOST_NEW_RULES):
                worst = row = 0
                for each in focus:
                    regret = problem.reward[problem.ideal[each], each] - draft.earned[each]
                    if regret > worst:
                        worst, row = regret, each
                if worst == 0:
                    break
                if make_move(problem, hints, draft, scratch, history, signed(GROW), row) == NO_SLOT:
                    break
        else:
            count, refits = figures.count - 1, 0
            start = draw(figures, count) + count
            for step in range(count):
                if figures.count == 1 or refits == _MOST_REFITS:
                    break
                slot, near = draft.order[(start - step) % (figures.count - 1)], 0
                for index in range(_NEAR_ROWS):
                    near |= draft.nears[slot, focus[index] >> 6] >> (focus[index] & 63) & 1
                figures.work += 10
                if near and slot != opened:
                    refits += 1
                    make_move(problem, hints, draft, scratch, history, signed(REFIT), slot)


@subroutine
def _record(draft: Draft, history: History, goal: Goal) -> None:
    figures, columns = draft.figures[0], draft.masks.shape[1]
    merit = figures.reward - goal.price * figures.cost
    fits = figures.conditions <= goal.conditions and figures.rules <= goal.rules
    if fits and merit > figures.record:
        figures.record, figures.record_count = merit, figures.count
        for position in range(figures.count):
            slot = draft.order[position]
            for column in range(columns):
                history.best[position, column] = draft.masks[slot, column]
            history.best[position, columns] = draft.rules[slot].label
