"""Values that a rule would have matched but for how they are written."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from rulegen.data.names import folded
from rulegen.data.notes import counted, shown
from rulegen.data.table import CodedColumn, Table
from rulegen.rules.model import Among, RuleSet

_MOST_LISTED = 5  # for each column


class NearMisses:
    """Counts such values over any number of tables."""

    def __init__(self, rule_sets: Iterable[RuleSet]) -> None:
        self._named: dict[str, set[str]] = defaultdict(set)
        for condition in (c for rules in rule_sets for r in rules.rules for c in r.conditions):
            if isinstance(condition, Among) and isinstance(condition.values[0], str):
                self._named[condition.column].update(map(str, condition.values))
        self._by_folded = {
            column: {_essence(value): value for value in sorted(values)}
            for column, values in self._named.items()
        }
        self._rows: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, table: Table) -> Table:
        """Count a table's values, and pass it on."""
        for name, named in self._named.items():
            column, by_folded = table.columns[name], self._by_folded[name]
            assert isinstance(column, CodedColumn)
            for code, level in enumerate(map(str, column.levels)):
                is_near = level not in named and _essence(level) in by_folded
                if is_near and (rows := int(np.count_nonzero(column.codes == code))):
                    self._rows[name][level] += rows
        return table

    def notes(self) -> list[str]:
        return [self._note(name, rows) for name, rows in self._rows.items()]

    def _note(self, name: str, rows: Counter[str]) -> str:
        pairs = [
            f"{shown(value)} ({counted(count, 'row')}) is not "
            + shown(self._by_folded[name][_essence(value)])
            for value, count in rows.most_common(_MOST_LISTED)
        ]
        more = f"; and {len(rows) - len(pairs):,} more" if len(rows) > len(pairs) else ""
        return (
            f"{shown(name)} has values that differ only in letter case, spacing or leading zeros "
            f"from the rules', and so do not match: {'; '.join(pairs)}{more}."
        )


def _essence(value: str) -> str:
    """A spreadsheet, or pandas.read_csv, turns the code 00501 into 501."""
    return value.lstrip("0") or "0" if value.isdigit() else folded(value)
