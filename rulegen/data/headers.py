"""Finding the row of column names below any title."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from rulegen.data.names import folded
from rulegen.data.text_cells import may_be_typed

ROWS_TO_LOOK_AT = 60


def find_header(rows: Sequence[Sequence[str]]) -> int | None:
    """Return the index of the first row that names most of the columns."""
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    widths = Counter(len(row) for row, count in zip(rows, filled, strict=True) if count)
    if not widths:
        return None
    width = max(widths, key=lambda each: (widths[each], each))
    most = max(count for row, count in zip(rows, filled, strict=True) if len(row) == width)
    candidates = [
        index
        for index, (row, count) in enumerate(zip(rows, filled, strict=True))
        if count > most / 2 or (count and len(row) == width == 2 and not row[0])
    ]
    # A fuller row of words just below is the header: the row above it is a title or groups.
    for index, below in pairwise(candidates):
        falls_short = len(rows[index]) != width or any(map(_is_blank, rows[index][1:most]))
        if not (falls_short and filled[below] > filled[index] and _heads(rows, below)):
            return index
    return candidates[-1]


def column_names(header: Sequence[str]) -> tuple[list[str], frozenset[str]]:
    """Return the trimmed names, and which of them are made up because the cell was blank."""
    names = [cell.strip() or f"column {place}" for place, cell in enumerate(header, 1)]
    blank = (name for name, cell in zip(names, header, strict=True) if _is_blank(cell))
    return names, frozenset(blank)


def header_advice(rows: Mapping[int, Sequence[str]], absent: Iterable[str]) -> list[str]:
    """Point to the numbered row, if any, that holds a name which the header lacks."""
    wanted = set(map(folded, absent))
    holding = [number for number, row in rows.items() if wanted.intersection(map(folded, row))]
    return [f"Pass --header-row {number} if the names are in that row." for number in holding[:1]]


def _heads(rows: Sequence[Sequence[str]], index: int) -> bool:
    """Tell whether a row is all words that do not come again in their columns."""
    row = rows[index]
    again = (
        cell == other and not _is_blank(cell)
        for later in rows[index + 1 :]
        for cell, other in zip(row, later, strict=False)
    )
    return not any(map(may_be_typed, row)) and not any(again)


def _is_blank(cell: str) -> bool:
    return not cell.strip()
