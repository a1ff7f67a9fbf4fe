"""Which type a column of text has. Batches add up to the same answer as the whole column."""

import re
from dataclasses import dataclass, field
from math import isinf

import numpy as np
from numpy.typing import NDArray

from rulegen.data.distinct import Cell
from rulegen.data.text_cells import TextCells
from rulegen.rules.model import ColumnType

_FEW_LEVELS = 10
_FEW_WORDS = 3
_CODE = re.compile(r"0[0-9]+(?:\.[0-9]+)?").fullmatch
_OPEN_LEVEL = re.compile(  # such as 5more, 3+, >10 or 4-6
    r"[<>≤≥]=? ?[0-9]+|[0-9]+(?: ?\+| ?- ?[0-9]+|[-_ ]?(?:or|and)?[-_ ]?(?:more|plus|over|less))",
    re.IGNORECASE,
).fullmatch
_WITH_UNIT = re.compile(r"[-+]?[0-9][0-9.,]*\s?([^-\d\s.,:_][^\d]{0,11})").fullmatch


@dataclass
class _Share:
    """The cells that read as one type, and the strays that do not. Both sets stop growing."""

    cells: int = 0
    values: set[float] = field(default_factory=set)
    strays: int = 0
    stray_texts: set[str] = field(default_factory=set)
    first_stray: Cell | None = None

    def add_values(self, values: NDArray[np.float64]) -> None:
        for part in (values[:100], values):
            if len(self.values) <= _FEW_LEVELS:
                self.values.update(np.unique(part[~np.isnan(part)])[: _FEW_LEVELS + 1].tolist())

    def add_strays(self, text: TextCells, strays: NDArray[np.bool_]) -> None:
        self.strays += int(text.counts[strays].sum())
        self.first_stray = self.first_stray or text.first_cell(strays)
        if len(self.stray_texts) <= _FEW_LEVELS:
            first = np.flatnonzero(strays)[: 2 * _FEW_LEVELS]
            self.stray_texts.update(text.texts[index] for index in first)

    def has_few_strays(self) -> bool:
        if self.strays < self.cells and self.strays <= max(2, self.cells / 10):
            return True
        return len(self.stray_texts) <= _FEW_WORDS and len(self.values) > _FEW_LEVELS

    def is_set_of_levels(self) -> bool:
        if len(self.values) > _FEW_LEVELS:
            return False
        if len(self.stray_texts) <= _FEW_LEVELS and all(map(_OPEN_LEVEL, self.stray_texts)):
            return True
        return self.strays >= max(2, self.cells / 20) and self.cells >= 2 * len(self.values)


class Inference:
    def __init__(self) -> None:
        self._shares: dict[ColumnType, _Share] = {
            kind: _Share() for kind in ("number", "date", "boolean")
        }
        self._code = ""  # the first number with a leading zero

    def add_text(self, text: TextCells) -> None:
        numbers = text.readable("number")
        self._code = self._code or next(filter(_CODE, text.chosen(numbers)), "")
        for kind, share in self._shares.items():
            # 1 and 0 can be booleans, but do not make a column boolean.
            readable = numbers if kind == "number" else text.readable(kind) & ~numbers
            share.cells += int(text.counts[readable].sum())
            share.add_values(np.fmax.reduce(text.meanings(kind)[readable], axis=1))
            share.add_strays(text, text.filled & ~readable)

    def add_values(self, kind: ColumnType, values: NDArray[np.float64]) -> None:
        """Count a batch that holds only values of one type."""
        filled = int((~np.isnan(values)).sum())
        self._shares[kind].add_values(values)
        for other, share in self._shares.items():
            share.cells += filled * (other == kind)
            share.strays += filled * (other != kind)
            share.stray_texts |= set(map(str, self._shares[kind].values if other != kind else ()))

    def verdict(self) -> tuple[ColumnType, Cell | None]:
        """Return the type, and the first stray cell if there are too few to make it text."""
        kind, share = max(self._shares.items(), key=lambda item: item[1].cells)
        if not share.cells or (kind == "number" and self._code):
            return "text", None
        if not share.strays:
            return kind, None
        is_word = all(map(isinf, share.values))  # INF among other abbreviations
        if share.has_few_strays() and not share.is_set_of_levels() and not is_word:
            return kind, share.first_stray
        return "text", None

    def code(self) -> str:
        """For a text column that is mostly digits, return a cell with a leading zero, if any."""
        share = self._shares["number"]
        return self._code if share.cells >= share.strays else ""

    def unit(self) -> tuple[str, Cell] | None:
        """For a text column of many different amounts in one unit, return it and a cell."""
        share = self._shares["number"]
        if len(share.stray_texts) <= _FEW_LEVELS or share.first_stray is None:
            return None
        unit, *others = {match and match[1] for match in map(_WITH_UNIT, share.stray_texts)}
        return (unit, share.first_stray) if unit and not others else None

    def mixture(self) -> tuple[ColumnType, Cell] | None:
        """For a text column, return the type of most of its cells and the first other cell."""
        for kind, share in self._shares.items():
            if share.first_stray and share.cells >= share.strays:
                return kind, share.first_stray
        return None
