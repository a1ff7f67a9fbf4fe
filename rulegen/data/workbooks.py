"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from rulegen.data.headers import ROWS_TO_LOOK_AT, column_names, find_header
from rulegen.data.local_file import LocalFile
from rulegen.data.notes import listed, shown
from rulegen.data.objects import arrow_column, plain_text
from rulegen.data.reading import Reading
from rulegen.data.source import Source
from rulegen.errors import RulegenError, did_you_mean


class Worksheet(Source):
    def __init__(self, file: LocalFile, reading: Reading) -> None:
        try:
            with file.path.open("rb") as stream:
                workbook = CalamineWorkbook.from_filelike(stream)
            title, rows = _chosen_sheet(file.name, workbook, reading.sheet)
        except CalamineError as error:
            raise RulegenError(f"{file.name}: cannot read as an Excel workbook: {error}") from error
        # Rows are numbered as the sheet numbers them, and empty columns are no part of the table.
        numbered = {number: row for number, row in enumerate(rows, 1) if any(map(_is_filled, row))}
        header_row = reading.header_row or _header_row(numbered)
        if header_row not in numbered:
            raise RulegenError(f"{file.name}: row {header_row} holds no column names.")
        self._numbers = [number for number in numbered if number > header_row]
        table = [numbered[number] for number in (header_row, *self._numbers)]
        columns = [each for each in zip(*table, strict=True) if any(map(_is_filled, each))]
        self.header = [plain_text(column[0]) for column in columns]
        names, self.unnamed = column_names(self.header)
        super().__init__(file.name, names, reading)
        self._columns = dict(zip(names, columns, strict=True))
        if reading.sheet is None and len(workbook.sheet_names) > 1:
            others = listed(name for name in workbook.sheet_names if name != title)
            self.note(f"Read the sheet {shown(title)}; --sheet chooses another: {others}.")
        if reading.header_row is None and header_row != min(numbered):
            self.note(f"Took row {header_row} as the header; --header-row chooses another.")

    def cells(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        columns = ([None if cell == "" else cell for cell in self._columns[n][1:]] for n in names)
        yield pa.RecordBatch.from_arrays(list(map(arrow_column, columns)), names)

    def place(self, row: int) -> str:
        return f"row {self._numbers[row]}"


def _chosen_sheet(
    file: str, workbook: CalamineWorkbook, wanted: str | None
) -> tuple[str, list[list[Any]]]:
    """Return the wanted sheet, or else the first visible one with anything in it."""
    sheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    titles = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    if wanted is not None:
        known = [each.name for each in sheets]
        titles = [name for name in known if name.strip().lower() == str(wanted).strip().lower()]
        if not titles:
            raise RulegenError(
                f"{file}: no sheet named {wanted!r}.{did_you_mean(str(wanted), known)} "
                f"It has {listed(known)}."
            )
    for title in titles:
        rows = workbook.get_sheet_by_name(title).to_python(skip_empty_area=False)
        if any(_is_filled(cell) for row in rows for cell in row):
            return title, rows
    raise RulegenError(f"{file}: the {'workbook' if wanted is None else 'sheet'} is empty.")


def _header_row(numbered: dict[int, list[Any]]) -> int:
    numbers = list(numbered)[:ROWS_TO_LOOK_AT]
    rows = [list(map(plain_text, numbered[number])) for number in numbers]
    margin = min(next(place for place, cell in enumerate(row) if cell.strip()) for row in rows)
    return numbers[find_header([row[margin:] for row in rows]) or 0]


def _is_filled(cell: object) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell == cell
