"""Which decimal mark or date order a column uses, as far as its cells show."""

from collections.abc import Iterable
from itertools import combinations
from math import isnan

import numpy as np

from rulegen.data.distinct import Cell
from rulegen.data.numbers import read_number
from rulegen.data.reading import Reading
from rulegen.data.text_cells import CONVENTIONS, TextCells
from rulegen.rules.model import ColumnType

OPTIONS = {"number": "decimal", "date": "dates"}
WORDING = {
    "point": "a decimal point",
    "comma": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
    "ymd": "the year first",
}


class Usage:
    """The conventions that can read every cell seen so far."""

    def __init__(self, kind: ColumnType, reading: Reading) -> None:
        self.kind = kind
        self.given: str | None = getattr(reading, OPTIONS.get(kind, ""), None)
        self.ruled_out: dict[str, Cell] = {}
        self._doubts: dict[tuple[str, str], Cell] = {}

    @property
    def possible(self) -> list[str]:
        allowed = (self.given,) if self.given else CONVENTIONS[self.kind]
        return [convention for convention in allowed if convention not in self.ruled_out]

    @property
    def proven(self) -> str | None:
        """The convention, if only one is left."""
        possible = self.possible
        return possible[0] if len(possible) == 1 else None

    @property
    def doubt(self) -> Cell | None:
        """The first cell to which two possible conventions give different values."""
        possible = set(self.possible)
        cells = (cell for pair, cell in self._doubts.items() if possible.issuperset(pair))
        return min(cells, default=None)

    def add(self, text: TextCells) -> None:
        readable = text.readable(self.kind)
        values = dict(zip(CONVENTIONS[self.kind], text.meanings(self.kind).T, strict=True))
        for convention in self.possible:
            if cell := text.first_cell(readable & np.isnan(values[convention])):
                self.ruled_out[convention] = cell
        for one, other in combinations(self.possible, 2):
            if cell := text.first_cell(readable & (values[one] != values[other])):
                self._doubts.setdefault((one, other), cell)

    def glance(self, cells: Iterable[Cell]) -> None:
        """Settle the decimal mark from a few cells, if they show it."""
        for cell in cells:
            if len(self.possible) < 2:
                return
            if "." in cell.text or "," in cell.text:
                values = read_number(cell.text) or ()
                for convention, value in zip(CONVENTIONS["number"], values, strict=False):
                    if isnan(value):
                        self.ruled_out[convention] = cell
