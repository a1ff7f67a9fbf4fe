"""Fetching rows from PostgreSQL as CSV, which makes no Python object of any cell."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.csv

_BATCH_BYTES = 8 * 2**20


def copied_batches(connection: Any, sql: str) -> Iterator[pa.RecordBatch]:
    """Yield a query's cells as text, through a psycopg connection."""
    statement = f"COPY ({sql}\n) TO STDOUT (FORMAT csv)"
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL max_parallel_workers_per_gather = 0")  # keeps the rows' order
        with cursor.copy(statement) as rows:
            names = [f"c{place}" for place in range(cursor.pgresult.nfields)]
            content = bytearray()
            for row in rows:
                content += row
                if len(content) >= _BATCH_BYTES:
                    yield from _parsed(content, names)
                    content = bytearray()
    if content:
        yield from _parsed(content, names)


def _parsed(content: bytearray, names: list[str]) -> list[pa.RecordBatch]:
    table = pa.csv.read_csv(
        pa.BufferReader(content),
        pa.csv.ReadOptions(column_names=names, block_size=len(content) + 1),
        pa.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        pa.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return list(table.to_batches())
