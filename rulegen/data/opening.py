"""Opening a file or an in-memory table as a source."""

import os
import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from rulegen.data.frames import ArrowSource, ColumnsSource, PandasSource, PolarsSource
from rulegen.data.reading import Reading
from rulegen.data.source import Source
from rulegen.errors import RulegenError
from rulegen.files import FilePath

_SIGNATURE_BYTES = 1_024
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_NAME = re.compile(r"\.(?:jsonl?|ndjson)(?:\.gz)?$", re.IGNORECASE)
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"')


def open_local(data: object, reading: Reading) -> Source:
    if isinstance(data, Source):
        return data
    for option in ("table", "query"):
        if getattr(reading, option) is not None:
            raise RulegenError(
                f"--{option} applies only to a database URL, such as sqlite:///my.db."
            )
    if isinstance(data, str | os.PathLike):
        return _open_file(data, reading)
    return _open_in_memory(data, reading)


def _open_file(path: FilePath, reading: Reading) -> Source:
    from rulegen.data.local_file import LocalFile

    file = LocalFile(path)
    start = file.start(_SIGNATURE_BYTES)
    if start.startswith(_WORKBOOK_STARTS):
        from rulegen.data.workbooks import Worksheet

        return Worksheet(file, reading)
    if reading.sheet is not None:
        raise RulegenError(f"{file.name}: --sheet applies only to an Excel workbook.")
    if start.startswith(b"PAR1\x15") or file.name.lower().endswith(".parquet"):
        from rulegen.data.parquet import ParquetFile

        return ParquetFile(file, reading)
    if _JSON_NAME.search(file.name) or _JSON_START.match(start):
        from rulegen.data.json_lines import JsonLinesFile

        return JsonLinesFile(file, reading)
    from rulegen.data.delimited import DelimitedFile

    return DelimitedFile(file, reading)


def _open_in_memory(data: Any, reading: Reading) -> Source:
    if _is_a(data, "pandas", "DataFrame"):
        return PandasSource(data, reading)
    if _is_a(data, "polars", "DataFrame"):
        return PolarsSource(data, reading)
    if _is_a(data, "polars", "LazyFrame"):
        return PolarsSource(data.collect(), reading)
    if isinstance(data, pa.Table | pa.RecordBatch):
        return ArrowSource(data, reading)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return ColumnsSource({name: data[name] for name in data.dtype.names}, reading, "array")
    if isinstance(data, np.ndarray) and data.ndim == 2:
        array = np.asarray(data) if isinstance(data, np.matrix) else data
        return ColumnsSource(
            {f"x{i}": column for i, column in enumerate(array.T)}, reading, "array"
        )
    if isinstance(data, Mapping):
        return ColumnsSource(data, reading)
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        names = {name: None for row in data for name in row}
        return ColumnsSource({name: [row.get(name) for row in data] for name in names}, reading)
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        return ArrowSource(pa.table(data), reading)
    raise RulegenError(
        f"cannot read a table from this {type(data).__name__}. Give a path, a DataFrame, an Arrow "
        "table, a two-dimensional array, a mapping of columns or a list of mappings."
    )


def _is_a(data: object, library: str, name: str) -> bool:
    """Test a type without importing its library, which the caller has done if it matters."""
    return library in sys.modules and isinstance(data, getattr(sys.modules[library], name))
