"""Reads one column, whole or in batches, as its declared type or the one that its cells show."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from rulegen.data.arrays import from_numpy, is_string
from rulegen.data.conventions import Usage
from rulegen.data.distinct import Cell
from rulegen.data.inference import Inference
from rulegen.data.plain import plain_dates, plain_numbers
from rulegen.data.reading import Reading
from rulegen.data.table import OrderedColumn, TableColumn
from rulegen.data.text_cells import TextCells, may_be_typed
from rulegen.data.typed import Cells, own_type, typed_column
from rulegen.rules.model import ColumnType

_GLANCE = 8  # cells


class ColumnReader:
    """Gathers what a column's cells show. A `Settler` turns that into values or an error."""

    def __init__(self, name: str, declared: ColumnType | None, reading: Reading) -> None:
        self.name = name
        self.declared = declared
        self.reading = reading
        self.met_decimal_comma = False
        self._usages: dict[ColumnType, Usage] = {}

    @cached_property
    def inference(self) -> Inference:
        return Inference()

    def usage(self, kind: ColumnType) -> Usage:
        if kind not in self._usages:
            self._usages[kind] = Usage(kind, self.reading)
        return self._usages[kind]

    def examine(self, cells: Cells, first_row: int) -> TableColumn | TextCells:
        """Return the column if nothing about it is in doubt, and otherwise its texts."""
        kind = own_type(cells)
        if kind is not None and self.declared in (None, kind):
            return typed_column(self.name, cells, kind)
        if isinstance(cells, np.ndarray):
            cells = pa.chunked_array([from_numpy(cells)])
        if self.declared is None and pa.types.is_dictionary(cells.type):
            self.declared = "text"
        if self.declared in (None, "number", "date") and is_string(cells.type):
            column = self._plain_column(cells, first_row)
            if column is not None:
                return column
        return TextCells(cells, first_row, self.reading)

    def survey(self, cells: Cells, first_row: int) -> None:
        """Take in one more batch, keeping only what it shows about type and conventions."""
        examined = self.examine(cells, first_row)
        if isinstance(examined, OrderedColumn):
            self.inference.add_values(examined.type, examined.values)
        elif not isinstance(examined, TextCells):
            self.inference.add_values(examined.type, np.where(examined.codes < 0, np.nan, 1.0))
        elif self.declared != "text":
            self.inference.add_text(examined)
            self.usage("number").add(examined)
            self.usage("date").add(examined)

    def _plain_column(self, cells: pa.ChunkedArray, first_row: int) -> OrderedColumn | None:
        marks = self.reading.missing_marks
        head = []
        for row, text in enumerate(cells[:_GLANCE].to_pylist()):
            if text and text.strip().lower() not in marks:
                if not may_be_typed(text):
                    return None
                head.append(Cell(first_row + row, text.strip()))
        if self.declared == "date" or (head and head[0].text[4:5] == "-"):
            days = None if self.declared == "number" else plain_dates(cells, marks)
            return None if days is None else OrderedColumn(self.name, "date", days)
        usage = self.usage("number")
        usage.glance(head)
        numbers = plain_numbers(cells, marks, "," if usage.proven == "comma" else ".")
        if numbers is None or (numbers.has_leading_zeros and self.declared is None):
            return None
        if numbers.has_fractions and not usage.proven:
            rows = np.flatnonzero(np.modf(numbers.values)[0] > 0)[: 8 * _GLANCE].tolist()
            usage.glance(Cell(first_row + row, cells[row].as_py().strip()) for row in rows)
        if numbers.has_fractions and not usage.proven:
            return None
        if self.declared is None and np.isnan(numbers.values).all():
            return None
        self.met_decimal_comma |= numbers.has_fractions and usage.proven == "comma"
        return OrderedColumn(self.name, "number", numbers.values)
