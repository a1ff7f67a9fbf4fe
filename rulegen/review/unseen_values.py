"""Which of the values that rules name never occur in a table, and what occurs instead."""

from collections.abc import Collection, Iterable, Mapping
from datetime import date, timedelta
from itertools import islice
from typing import Any

import numpy as np

from rulegen.data.source import Source
from rulegen.data.table import CodedColumn, TableColumn
from rulegen.errors import nearest
from rulegen.rules.model import ColumnType, Value

# These bound the search for a suggestion only. Whether a value occurs is always exact.
_MOST_CANDIDATES = 20_000
_MOST_COMPARISONS = 200_000


def find_unseen(
    source: Source, types: Mapping[str, ColumnType], named: Iterable[tuple[str, Value]]
) -> dict[tuple[str, Value], Value | None]:
    """Map each (column, value) that never occurs to the nearest value that does, if any is near.

    Reading stops as soon as all have been met, which is usually in the first batch.
    """
    wanted: dict[str, set[Value]] = {}
    for column, value in named:
        wanted.setdefault(column, set()).add(value)
    candidates: dict[str, set[Value]] = {column: set() for column in wanted}
    for batch in source.batches({column: types[column] for column in wanted}) if wanted else ():
        for column, values in wanted.items():
            if values:
                present = _distinct(batch.table.columns[column])
                values.difference_update(present)
                room = _MOST_CANDIDATES - len(candidates[column])
                candidates[column].update(islice(present, room))
        if not any(wanted.values()):
            break
    unseen = {}
    for column, values in wanted.items():
        share = sorted(candidates[column])[: _MOST_COMPARISONS // max(len(values), 1)]
        unseen |= {(column, value): nearest_value(value, share) for value in values}
    return unseen


def nearest_value(value: Any, known: Collection[Any]) -> Value | None:
    if isinstance(value, str):
        return nearest(value, known)
    return min(known, key=lambda other: abs(other - value), default=None)


def _distinct(column: TableColumn) -> list[Value]:
    if isinstance(column, CodedColumn):
        return [column.levels[code] for code in np.unique(column.codes).tolist() if code >= 0]
    numbers = np.unique(column.values[~np.isnan(column.values)]).tolist()
    if column.type == "number":
        return list(numbers)
    return [date(1970, 1, 1) + timedelta(days) for days in numbers]
