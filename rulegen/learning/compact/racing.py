"""The default search: several runs start, and the better ones go on."""

from dataclasses import replace
from functools import partial

from rulegen.learning.compact.field import Field
from rulegen.learning.compact.pricing import Pricing
from rulegen.learning.compact.run import LONG_LIST, Run
from rulegen.learning.compact.state import Lines

_RUNS_BY_ROUND = (4, 4, 2, 2, 2, 2)
_FIRST_HEAT = 2.0
_LEAST_EFFORT = 0.3
_ROWS_AN_EFFORT = 25_000  # a trial's work grows with the rows


def race(field: Field) -> Lines:
    # The sample of a very large table has more chance in it than the table has.
    pricing = replace(field.pricing, noise=field.pricing.noise * (1 + 2 * field.lesson.outgrown))
    runs = field.each(partial(_from_tree, field, pricing), range(2))
    if runs[0].rules < LONG_LIST or field.lesson.outgrown or field.cells.has_further_views:
        runs += field.each(partial(_from_nothing, field), (0, 1))
    effort = max(field.lesson.trust, _LEAST_EFFORT)  # few rows allow few lists
    for number, count in enumerate(_RUNS_BY_ROUND, 1):
        runs = sorted(runs, key=pricing.total)[:count]
        heat = _FIRST_HEAT * (1 - number / len(_RUNS_BY_ROUND))
        price = pricing.price(runs[0].cost)
        field.each(partial(Run.stir, price=price, heat=heat, effort=effort), runs)
    return min(field.each(partial(_polished, field), runs), key=field.pricing.total).lines


def _polished(field: Field, run: Run) -> Run:
    """Fit a list to all the rows."""
    price, effort = field.pricing.price, len(field.whole.ideal) / _ROWS_AN_EFFORT
    if field.sample is not field.whole:
        cost, run = run.cost, field.run(field.whole, run.lines)
        run.refit(price(cost))
        for _ in range(2 if field.lesson.outgrown else 1):
            run.extend(price(run.cost), trials=4 * run.rules)
            run.stir(price(run.cost), heat=0, effort=max(2, effort))
    run.refit(price(run.cost))
    return run


def _from_tree(field: Field, pricing: Pricing, number: int) -> Run:
    lines = field.flattened_tree(number)
    run = field.run(field.sample, lines, number)
    # At the full price, rules would be deleted before they had shed their needless tests.
    run.refit(pricing.price(4 * len(lines)) / 4)
    run.refit(pricing.price(run.cost) / 2)
    return run


def _from_nothing(field: Field, default_rank: int) -> Run:
    run, rules = field.run(field.sample, field.default_only(default_rank), 2 + default_rank), -1
    while LONG_LIST > run.rules > 1.2 * rules:
        rules = run.rules
        run.extend(field.typical_price, trials=12 + 3 * rules)
    return run
