"""What the distinct texts of a column could mean."""

import re
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulegen.data import dates, numbers
from rulegen.data.arrays import to_numpy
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
# The patterns mean the same to Python and to Arrow.
_SPACES = " \t\r\n\u00a0\u2009\u202f\u3000"
_TYPED_START = (
    f"(?i)^[{_SPACES}]*"
    f"(?:(?:[-+\u2212\u2013(.,{_SPACES}]|{numbers.CURRENCY})*(?:[0-9]|inf)|true|false|"
    "(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[^0-9]+[0-9])"
)
_LIKE_A_KEY = "(?i)[0-9][a-f]+[0-9]+[a-f]|[0-9][b-df]|[0-9]a[^m]"  # such as a UUID
may_be_typed = re.compile(_TYPED_START).match


class TextCells(Distinct):
    def __init__(self, cells: pa.ChunkedArray, first_row: int, reading: Reading) -> None:
        super().__init__(cells, first_row)
        self._reading = reading
        self._meanings: dict[ColumnType, NDArray[np.float64]] = {}

    @cached_property
    def candidates(self) -> list[int]:
        """The indexes of the texts that are worth trying to read."""
        if self.many is None:
            return [index for index, text in enumerate(self.texts) if may_be_typed(text)]
        starts = to_numpy(pc.match_substring_regex(self.many, _TYPED_START))
        if starts.any():
            starts &= ~to_numpy(pc.match_substring_regex(self.many, _LIKE_A_KEY))
        return list(np.flatnonzero(starts).tolist())

    @cached_property
    def filled(self) -> NDArray[np.bool_]:
        """For each text, whether it occurs and is no mark of a missing value."""
        marks = self._reading.missing_marks
        filled = self.counts > 0
        lengths = np.fromiter(map(len, self.texts), np.intp, len(self.texts))
        short = np.flatnonzero(lengths <= max(map(len, marks)) + 1).tolist()
        filled[[index for index in short if self.texts[index].strip().lower() in marks]] = False
        return filled

    def meanings(self, kind: ColumnType) -> NDArray[np.float64]:
        """Return each text's value (rows) by each convention (columns), or NaN."""
        if kind not in self._meanings:
            read = self._reader(kind)
            values = np.full((len(self.texts), len(CONVENTIONS[kind])), np.nan, order="F")
            for index in self.candidates:
                if meaning := read(self.texts[index].strip()):
                    values[index] = meaning
            for index, number in self.numbers.items() if kind == "number" else ():
                values[index] = number
            values[~self.filled] = np.nan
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
