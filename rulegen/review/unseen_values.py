"""Which of the values that rules name never occur in a table, and what occurs instead."""

from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rulegen.data.source import Source
from rulegen.data.table import CodedColumn, TableColumn
from rulegen.review.findings import suggest
from rulegen.review.plain_values import plain_values
from rulegen.rules.model import ColumnType, Value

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
    cells = column.codes if isinstance(column, CodedColumn) else column.values
    _, first_rows = np.unique(cells, return_index=True)
    return [value for value in plain_values(column.take(first_rows)) if value is not None]
