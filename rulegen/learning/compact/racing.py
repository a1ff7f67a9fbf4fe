"""The default search: several runs start, and the better ones go on."""

from functools import partial

from rulegen.learning.compact.encoding import make_problem
from rulegen.learning.compact.field import Field
from rulegen.learning.compact.run import Run
from rulegen.learning.compact.state import Lines, Problem
from rulegen.trees.kernels import in_parallel

_RUNS_BY_ROUND = (4, 4, 2, 2, 2, 2)
_FIRST_HEAT = 2.0
_TRIALS_A_CONDITION = 6  # in one round
_WORK = 12e6  # the most steps in one round, but long lists get more
_WORK_A_CONDITION = 1e5
_MOST_WORK = 4e8
_LONG_LIST = 100  # rules; one so long takes too many trials to build from nothing

_EXACT_PRICE = 0.4
_EXACT_RULE_PRICE = 2.0  # a rule that mends only a row or two is memory, not law
_EXACT_HEAT = 4.0
_EXACT_ERRORS = 0.2  # the forest's errors, as a share of the default's, that rule out a clean law
_EXACT_ROWS = 200  # a clean law is believed only with this many rows, and more for each condition
_EXACT_ROWS_A_CONDITION = 20


def best_list(field: Field) -> Lines:
    exact = _exact_list(field)
    return _race(field) if exact is None else exact


def run_round(
    run: Run, price: float, heat: float, rule_price: float = 0, effort: float = 1
) -> None:
    work = min(max(_WORK, _WORK_A_CONDITION * run.cost), _MOST_WORK)
    trials = _TRIALS_A_CONDITION * (run.cost + 3)
    run.improve(price, trials * effort, work * effort, heat, rule_price)


def _race(field: Field) -> Lines:
    pricing = field.pricing
    runs = in_parallel(partial(_from_tree, field), range(2))
    if runs[0].rules < _LONG_LIST:
        runs += in_parallel(
            partial(_from_nothing, field, field.sample, field.typical_price), (0, 1)
        )
    for number, count in enumerate(_RUNS_BY_ROUND, 1):
        runs = sorted(runs, key=pricing.total)[:count]
        heat = _FIRST_HEAT * (1 - number / len(_RUNS_BY_ROUND))
        in_parallel(partial(run_round, price=pricing.price(runs[0].cost), heat=heat), runs)

    def polished(run: Run) -> Run:
        if field.sample is not field.whole:
            price, run = pricing.price(run.cost), field.run(field.whole, run.lines)
            run.refit(price)
            run_round(run, price, heat=0, effort=2)
        run.refit(pricing.price(run.cost))
        return run

    return min(in_parallel(polished, runs), key=pricing.total).lines


def _from_tree(field: Field, number: int) -> Run:
    lines = field.flattened_tree(number)
    run = field.run(field.sample, lines, number)
    # At the full price, rules would be deleted before they had shed their needless tests.
    run.refit(field.pricing.price(4 * len(lines)) / 4)
    run.refit(field.pricing.price(run.cost) / 2)
    return run


def _from_nothing(field: Field, problem: Problem, price: float, default_rank: int) -> Run:
    run, rules = field.run(problem, field.default_only(default_rank), 2 + default_rank), -1
    while _LONG_LIST > run.rules > 1.2 * rules:
        rules = run.rules
        run.extend(price, trials=12 + 3 * rules)
    return run


def _exact_list(field: Field) -> Lines | None:
    """Return a list that gets every true label right, if one is too short to be a coincidence.

    Labels that follow such a law have no noise, and the forest's opinion could only blur them.
    """
    lesson = field.lesson
    rows, default_errors = len(lesson.errors), lesson.true_losses.sum(axis=0).min()
    longest = (rows - _EXACT_ROWS) / _EXACT_ROWS_A_CONDITION
    if longest < 1 or lesson.errors.sum() > _EXACT_ERRORS * default_errors:
        return None
    problem = make_problem(field.cells, lesson.training.binned.codes, lesson.true_losses)

    def attempt(default_rank: int) -> Run:
        run, loss = _from_nothing(field, problem, 2 * _EXACT_PRICE, default_rank), float("inf")
        while run.loss < 0.8 * loss and run.rules < _LONG_LIST and run.conditions < 3 * longest:
            loss = run.loss
            run_round(run, _EXACT_PRICE, _EXACT_HEAT, _EXACT_RULE_PRICE)
        for heat in (_EXACT_HEAT, _EXACT_HEAT, 0) if run.loss == 0 else ():
            run_round(run, _EXACT_PRICE, heat, _EXACT_RULE_PRICE)
        return run

    best = min(in_parallel(attempt, (0, 1)), key=lambda run: (run.loss, run.rules, run.cost))
    return best.lines if best.loss == 0 and best.conditions <= longest else None
