"""Which of the values that rules name never occur in a table, and what occurs instead."""

from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np

from rulegen.data.source import Source
from rulegen.data.table import CodedColumn, TableColumn
from rulegen.dsl.diagnostics import brief
from rulegen.errors import nearest
from rulegen.review.findings import listed
from rulegen.rules.model import ColumnType, Value
from rulegen.rules.printing import format_value

_EPOCH = date(1970, 1, 1).toordinal()

# These bound the search for a likely spelling only. Whether a value occurs is always exact.
_MOST_SPELLINGS = 5_000
_MOST_COMPARISONS = 100_000


def find_unseen(
    source: Source, types: Mapping[str, ColumnType], named: Iterable[tuple[str, Value]]
) -> dict[tuple[str, Value], str]:
    """Map each (column, value) that never occurs to a sentence on what occurs instead.

    Reading stops as soon as all have been met, which is usually in the first batch.
    """
    searches: dict[str, _Search] = {}
    for column, value in named:
        searches.setdefault(column, _Search()).unmet[value] = []
    for batch in source.batches({column: types[column] for column in searches}) if searches else ():
        for column, search in searches.items():
            if search.unmet:
                search.meet(_distinct(batch.table.columns[column]))
        if not any(search.unmet for search in searches.values()):
            break
    return {
        (column, value): suggest(value, search.candidates(value))
        for column, search in searches.items()
        for value in search.unmet
    }


def suggest(value: Any, known: Sequence[Any]) -> str:
    if not known:
        return "The column holds no value at all."
    if not isinstance(value, str):
        closest = min(known, key=lambda other: abs(other - value))
        return f"The nearest that occurs is {format_value(closest)}."
    if meant := nearest(value, known):
        return f"Did you mean {brief(format_value(meant))}?"
    return f"Values that occur include {listed([brief(format_value(v)) for v in known[:5]])}."


class _Search:
    """The search through one column, in bounded memory."""

    def __init__(self) -> None:
        self.unmet: dict[Any, list[Any]] = {}  # each with its neighbours in sorted order so far
        self._spellings: dict[str, str] = {}  # by their folded case

    def meet(self, present: Sequence[Any]) -> None:
        """Take in a batch's sorted, distinct values."""
        for value, neighbours in list(self.unmet.items()):
            self.unmet[value] = _around(value, sorted({*neighbours, *_around(value, present)}))
            if value in self.unmet[value]:
                del self.unmet[value]
        if folded := {value.casefold() for value in self.unmet if isinstance(value, str)}:
            for text in present:
                if len(self._spellings) < _MOST_SPELLINGS or text.casefold() in folded:
                    self._spellings.setdefault(text.casefold(), text)

    def candidates(self, value: Any) -> list[Any]:
        if not isinstance(value, str):
            return self.unmet[value]
        if value.casefold() in self._spellings:
            return [self._spellings[value.casefold()]]
        share = list(self._spellings.values())[: _MOST_COMPARISONS // len(self.unmet)]
        return sorted({*share, *self.unmet[value]})


def _around(value: Any, ordered: Sequence[Any]) -> list[Any]:
    place = bisect(ordered, value)
    return list(ordered[max(place - 1, 0) : place + 1])


def _distinct(column: TableColumn) -> list[Value]:
    if isinstance(column, CodedColumn):
        return [column.levels[code] for code in np.unique(column.codes).tolist() if code >= 0]
    numbers = np.unique(column.values[~np.isnan(column.values)]).tolist()
    if column.type == "number":
        return list(numbers)
    days = (_EPOCH + int(number) for number in numbers)
    # Arrow and databases hold days that no rule can name.
    return [date.fromordinal(day) for day in days if 1 <= day <= date.max.toordinal()]
