"""Parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet

from rulegen.data.local_file import LocalFile
from rulegen.data.reading import Reading
from rulegen.data.source import Source
from rulegen.errors import RulegenError

_BATCH_CELLS = 2**21


class ParquetFile(Source):
    def __init__(self, file: LocalFile, reading: Reading) -> None:
        self.path = file.path
        self._file = file
        with self._opened() as parquet:
            names = parquet.schema_arrow.names
        super().__init__(file.name, names, reading)
        # pandas saves an index that has no name under one like this.
        self.unnamed = frozenset(name for name in names if name.startswith("__index_level_"))

    def cells(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        rows = max(_BATCH_CELLS // len(names), 1_000)
        with self._opened() as parquet:
            # Over a whole file, Arrow holds on to every row group that it has read.
            for group in range(parquet.num_row_groups):
                for batch in parquet.iter_batches(rows, [group], names):
                    yield batch.select(names)

    @contextmanager
    def _opened(self) -> Iterator[pa.parquet.ParquetFile]:
        try:
            with self._file.open() as stream:
                yield pa.parquet.ParquetFile(stream)
        except (pa.ArrowException, OSError) as error:
            raise RulegenError(f"{self._file.name}: cannot read as Parquet: {error}") from error
