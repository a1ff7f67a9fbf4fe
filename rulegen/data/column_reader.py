"""Reads one column, whole or in batches, as its declared type or the one that its cells show."""

from functools import cached_property
from typing import cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulegen.data.arrays import from_numpy, is_string
from rulegen.data.conventions import Usage
from rulegen.data.dates import PLAIN_DATE
from rulegen.data.distinct import Cell
from rulegen.data.inference import Inference
from rulegen.data.plain_reader import PlainReader, holds
from rulegen.data.reading import Reading
from rulegen.data.table import OrderedColumn, TableColumn
from rulegen.data.text_cells import TextCells, may_be_typed
from rulegen.data.typed_cells import Cells, own_type, typed_column
from rulegen.rules.model import ColumnType

_GLANCE = 8  # cells


class ColumnReader:
    """Gathers what a column's cells show. A `Settler` turns that into values or an error."""

    def __init__(self, name: str, declared: ColumnType | None, reading: Reading) -> None:
        self.name = name
        self.declared = declared
        self.reading = reading
        self.met_decimal_comma = False
        self._has_numbers = False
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
        if kind == "boolean" and self.declared == "number":  # such as a dummy variable
            return typed_column(self.name, cast(pa.ChunkedArray, cells).cast(pa.int8()), "number")
        if kind is not None and self.declared in (None, kind):
            return typed_column(self.name, cells, kind)
        if isinstance(cells, np.ndarray):
            cells = pa.chunked_array([from_numpy(cells)])
        if pa.types.is_string_view(cells.type):
            cells = cells.cast(pa.large_string())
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

    def plain_numbers(self, cells: pa.Array, first_row: int) -> NDArray[np.float64] | None:
        """Return a batch's numbers, so that its text need not be kept, if they are plain."""
        if self.declared not in (None, "number") or not is_string(cells.type):
            return None
        column = self._plain_column(pa.chunked_array([cells]), first_row)
        return column.values if column and column.type == "number" else None

    @cached_property
    def _plain(self) -> PlainReader:
        return PlainReader(self.reading.missing_marks, refuse_codes=self.declared is None)

    def _plain_column(self, cells: pa.ChunkedArray, first_row: int) -> OrderedColumn | None:
        head = []
        for row, text in enumerate([] if self._has_numbers else cells[:_GLANCE].to_pylist()):
            if text and text.strip().lower() not in self.reading.missing_marks:
                if not may_be_typed(text):
                    return None
                head.append(Cell(first_row + row, text.strip()))
        if self.declared == "date" or (head and PLAIN_DATE.fullmatch(head[0].text)):
            days = None if self.declared == "number" else self._plain.dates(cells)
            return None if days is None else OrderedColumn(self.name, "date", days)
        self.usage("number").glance(head)
        values = self._numbers(cells, first_row)
        if values is None or not (self.declared or self._has_numbers or (values == values).any()):
            return None
        self._has_numbers = True
        return OrderedColumn(self.name, "number", values)

    def _numbers(self, cells: pa.ChunkedArray, first_row: int) -> NDArray[np.float64] | None:
        usage = self.usage("number")
        if usage.proven == "comma":
            values = self._plain.numbers(cells, ",")
            if values is not None and not self.met_decimal_comma:
                self.met_decimal_comma = any(holds(chunk, ",") for chunk in cells.chunks)
            return values
        values = self._plain.numbers(cells, ".")
        if values is None or usage.proven or not any(holds(each, ".") for each in cells.chunks):
            return values
        # Until some cell shows that the point is decimal, 1.234 could be a whole number.
        rows = np.flatnonzero(np.abs(np.modf(values)[0]) > 0)[: 8 * _GLANCE].tolist()
        usage.glance(Cell(first_row + row, cells[row].as_py().strip()) for row in rows)
        return values if usage.proven else None
