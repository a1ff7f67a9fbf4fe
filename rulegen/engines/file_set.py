"""Several files as one table. Each is read just as it would be alone."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from rulegen.data.arrays import from_numpy, from_strings
from rulegen.data.opening import open_local
from rulegen.data.reading import Reading
from rulegen.data.source import Source
from rulegen.errors import RulegenError

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class FileSet(Source):
    """A folder named KEY=VALUE adds a column, as in the partitioned tables that Spark writes."""

    def __init__(self, given: str | os.PathLike[str], paths: list[str], reading: Reading) -> None:
        if not paths:
            raise RulegenError(f"{given}: no such file, and none matches it as a pattern.")
        self._paths = paths
        first = open_local(paths[0], reading)
        names = dict.fromkeys([*first.column_names, *_partition(paths[0])])
        super().__init__(Path(given).name or Path(given).resolve().name, list(names), reading)
        self.may_group_with_points = first.may_group_with_points
        self.unnamed = first.unnamed
        self._first_row_of: dict[str, int] = {}

    def cells(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        row = 0
        for path in self._paths:
            self._first_row_of[path] = row
            file = open_local(path, self.reading)
            partition = _partition(path)
            constants = {key: partition[key] for key in partition.keys() - file.column_names}
            actual = file.resolve(name for name in names if name not in constants)
            for batch in file.cells(list(actual.values()) or file.column_names[:1]):
                columns = [
                    batch[actual[name]] if name in actual else _repeated(constants[name], batch)
                    for name in names
                ]
                yield pa.RecordBatch.from_arrays(columns, list(names))
                row += len(batch)
            for note in file.notes:
                self.note(note)

    def place(self, row: int) -> str:
        path, first = [each for each in self._first_row_of.items() if each[1] <= row][-1]
        return f"{open_local(path, self.reading).place(row - first)} of {path}"


def _partition(path: str) -> dict[str, str]:
    pairs = (folder.split("=", 1) for folder in Path(path).parts[:-1] if "=" in folder)
    return {unquote(key): "" if value == _NO_VALUE else unquote(value) for key, value in pairs}


def _repeated(text: str, batch: pa.RecordBatch) -> pa.Array:
    return from_strings([text]).take(from_numpy(np.zeros(len(batch), np.int8)))
