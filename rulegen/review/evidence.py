"""What a table says about some rules: everything that the checks with data go by."""

from collections.abc import Sequence
from typing import NamedTuple

from rulegen.data.source import Source
from rulegen.engines.operations import tally
from rulegen.errors import RulegenError
from rulegen.review.findings import Subject
from rulegen.review.optional_data import has_column
from rulegen.review.unseen_values import find_unseen
from rulegen.rules.model import Among, Counts, Value
from rulegen.scoring.tally import Tally, rule_counts


class Evidence(NamedTuple):
    name: str
    column_names: Sequence[str]
    absent: list[str]  # tested columns that the table lacks
    unseen: dict[tuple[str, Value], str]  # by column and value, what occurs instead
    tally: Tally  # empty if a column is absent, or a rule did not load
    counts: list[Counts]  # of `all_rules`


def gather(subject: Subject, source: Source, counted: Tally | None) -> Evidence:
    """`counted` is the rules' tally on the source, if that is known already."""
    rules = subject.rules
    absent = [column.name for column in rules.tested_columns if not has_column(source, column.name)]
    if absent or not subject.whole:
        counted = Tally()
    elif counted is None:
        counted = tally([rules], source, labelled=has_column(source, rules.target.name))
        if not counted:
            raise RulegenError(f"{source.name} has no rows to check the rules against.")
    named = (
        (test.column, value)
        for rule in rules.rules
        for test in rule.conditions
        if isinstance(test, Among) and test.column not in absent
        for value in test.values
    )
    unseen = find_unseen(source, rules.types, named)
    counts = rule_counts(rules, counted)
    return Evidence(source.name, source.column_names, absent, unseen, counted, counts)
