"""Rows with their right answers, and what a target answers."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from rulegen.data.frames import ColumnsSource
from rulegen.data.reading import Reading
from rulegen.data.table import Table
from rulegen.review.plain_values import plain_values
from rulegen.review.probes import probes
from rulegen.rules.model import ColumnType, Label, RuleSet
from rulegen.scoring.decide import Decider

Decision = tuple[Label, float | None, str]
Answer = Decision | str  # text says what went wrong


class Trial(NamedTuple):
    columns: dict[str, list[Any]]  # as given to a target
    types: dict[str, ColumnType]  # of the values as given: "text" where they are spelled out
    expected: list[Decision]
    first_row: int | None  # in the data; None for probes
    table: Table  # as rulegen reads the columns

    def row(self, index: int) -> dict[str, Any]:
        return {name: values[index] for name, values in self.columns.items()}


Runner = Callable[[Trial], list[Answer]]


class Unavailable(Exception):
    """A target cannot be run here, for the reason given."""


def decisions(rules: RuleSet) -> Callable[[Table], list[Decision]]:
    """Return a function that answers as `predict` does."""
    decider = Decider(rules)
    answers = [(rule.label, rule.confidence, rule.name) for rule in rules.all_rules]
    return lambda table: [answers[place] for place in decider(table).tolist()]


def data_trial(table: Table, expected: list[Decision], first_row: int) -> Trial:
    columns = {name: plain_values(column) for name, column in table.columns.items()}
    types = {name: column.type for name, column in table.columns.items()}
    return Trial(columns, types, expected, first_row, table)


def probe_trials(rules: RuleSet) -> Iterator[Trial]:
    types, expected = rules.tested_types, decisions(rules)
    for as_text in (False, True) if types else ():
        rows = probes(rules, as_text)
        columns = {name: [row[name].given for row in rows] for name in types}
        meanings = {name: [row[name].meaning for row in rows] for name in types}
        yield Trial(
            columns,
            dict.fromkeys(types, "text") if as_text else types,
            expected(ColumnsSource(meanings, Reading(), "probes").read(types)),
            None,
            ColumnsSource(columns, Reading(), "probes").read(types),
        )
