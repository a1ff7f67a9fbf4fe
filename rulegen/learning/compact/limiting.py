"""The best list within limits on its size, be they below the default size or above it."""

from functools import partial

from rulegen.learning.compact.field import Field
from rulegen.learning.compact.run import UNLIMITED, Run
from rulegen.learning.compact.state import Lines

_LEAST_PRICE = 1 / 8  # of the default price: below it a longer list only fits chance
_ROUNDS = 30
_FIRST_STEP = 2.0
_LEAST_STEP = 1.15


def list_within(field: Field, usual: Lines, conditions: int, rules: int) -> Lines:
    """Search from the `usual` list, and from nothing, keeping the best list met that fits."""
    first = field.run(field.whole, usual)
    first.refit(0)
    price = field.pricing.price(first.cost)
    # With no limit on conditions, they get cheaper only as far as it takes to reach more rules.
    discount = (first.rules / max(rules, 1)) ** 2 if conditions == UNLIMITED else 0
    least = price * min(max(discount, _LEAST_PRICE), 1)
    starts = usual, field.default_only()
    runs = field.each(partial(_hover, field, price, least, conditions, rules), starts)
    return max(runs, key=lambda run: run.record).recorded_lines


def _hover(
    field: Field, usual_price: float, least: float, conditions: int, rules: int, start: Lines
) -> Run:
    """Raise a price while the list is over its limit, and lower it while the list is under."""
    run = field.run(field.whole, start, len(start))
    run.record_within(least, conditions, rules)
    # A list built from nothing takes its strongest rules first.
    price = _Price(usual_price if len(start) > 1 else max(run.loss / 8, least), least)
    rule_price = _Price(least, least)
    for _ in range(_ROUNDS):
        run.stir(price.value, 1, rule_price.value - least, effort=0.25)
        price.adjust(run.conditions > conditions)
        rule_price.adjust(run.rules > rules)
    return run


class _Price:
    def __init__(self, value: float, least: float) -> None:
        self.value, self._least = value, least
        self._step = _FIRST_STEP
        self._was_over: bool | None = None

    def adjust(self, is_over: bool) -> None:
        turned = self._was_over not in (None, is_over)
        self._step = (
            max(self._step**0.5, _LEAST_STEP) if turned else min(self._step**1.2, _FIRST_STEP)
        )
        self._was_over = is_over
        self.value = (
            self.value * self._step if is_over else max(self.value / self._step, self._least)
        )
