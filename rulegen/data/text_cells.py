"""What the distinct texts of a column could mean."""

import re
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulegen.data import dates, numbers
from rulegen.data.distinct import Distinct
from rulegen.data.reading import Reading
from rulegen.rules.model import ColumnType
from rulegen.rules.values import FALSE_WORDS, TRUE_WORDS

CONVENTIONS: dict[ColumnType, tuple[str, ...]] = {
    "number": numbers.CONVENTIONS,
    "date": dates.CONVENTIONS,
    "boolean": ("words",),
}

_TRUTHS = dict.fromkeys(FALSE_WORDS, (0.0,)) | dict.fromkeys(TRUE_WORDS, (1.0,))

# Everything that reads as a number, date or boolean starts like this, and little else does.
may_be_typed = re.compile(
    r"\s*(?:[-+\u2212($€£¥₹\s.,]*(?:[0-9]|inf)|true|false|"
    r"(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)\D+[0-9])",
    re.IGNORECASE,
).match


class TextCells(Distinct):
    def __init__(self, cells: pa.ChunkedArray, first_row: int, reading: Reading) -> None:
        super().__init__(cells, first_row)
        self._reading = reading
        self._meanings: dict[ColumnType, NDArray[np.float64]] = {}

    @cached_property
    def filled(self) -> NDArray[np.bool_]:
        """For each text, whether it occurs and is no mark of a missing value."""
        marks = self._reading.missing_marks
        return np.array([text.strip().lower() not in marks for text in self.texts], bool) & (
            self.counts > 0
        )

    def meanings(self, kind: ColumnType) -> NDArray[np.float64]:
        """Return each text's value (rows) by each convention (columns), or NaN."""
        if kind not in self._meanings:
            read = self._reader(kind)
            values = np.full((len(self.texts), len(CONVENTIONS[kind])), np.nan)
            for index in np.flatnonzero(self.filled).tolist():
                text = self.texts[index]
                if may_be_typed(text) and (meaning := read(text.strip())):
                    values[index] = meaning
            self._meanings[kind] = values
        return self._meanings[kind]

    def readable(self, kind: ColumnType) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(self.meanings(kind)).all(axis=1))

    def chosen(self, texts: NDArray[np.bool_]) -> list[str]:
        return [self.texts[index] for index in np.flatnonzero(texts).tolist()]

    def _reader(self, kind: ColumnType) -> Callable[[str], tuple[float, ...] | None]:
        if kind == "date":
            return partial(dates.read_date, year_first=self._reading.dates == "ymd")
        return numbers.read_number if kind == "number" else lambda text: _TRUTHS.get(text.lower())
