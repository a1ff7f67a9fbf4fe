"""The default search: several runs start, and the better ones go on."""

from functools import partial

from rulegen.learning.compact.field import Field
from rulegen.learning.compact.run import LONG_LIST, Run
from rulegen.learning.compact.state import Lines

_RUNS_BY_ROUND = (4, 4, 2, 2, 2, 2)
_FIRST_HEAT = 2.0


def race(field: Field) -> Lines:
    pricing = field.pricing
    runs = field.each(partial(_from_tree, field), range(2))
    if runs[0].rules < LONG_LIST:
        runs += field.each(partial(_from_nothing, field), (0, 1))
    for number, count in enumerate(_RUNS_BY_ROUND, 1):
        runs = sorted(runs, key=pricing.total)[:count]
        heat = _FIRST_HEAT * (1 - number / len(_RUNS_BY_ROUND))
        field.each(partial(Run.stir, price=pricing.price(runs[0].cost), heat=heat), runs)

    def polished(run: Run) -> Run:
        if field.sample is not field.whole:
            price, run = pricing.price(run.cost), field.run(field.whole, run.lines)
            run.refit(price)
            run.stir(price, heat=0, effort=2)
        run.refit(pricing.price(run.cost))
        return run

    return min(field.each(polished, runs), key=pricing.total).lines


def _from_tree(field: Field, number: int) -> Run:
    lines = field.flattened_tree(number)
    run = field.run(field.sample, lines, number)
    # At the full price, rules would be deleted before they had shed their needless tests.
    run.refit(field.pricing.price(4 * len(lines)) / 4)
    run.refit(field.pricing.price(run.cost) / 2)
    return run


def _from_nothing(field: Field, default_rank: int) -> Run:
    run, rules = field.run(field.sample, field.default_only(default_rank), 2 + default_rank), -1
    while LONG_LIST > run.rules > 1.2 * rules:
        rules = run.rules
        run.extend(field.typical_price, trials=12 + 3 * rules)
    return run
