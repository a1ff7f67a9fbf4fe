"""Large CSV files, scanned on all cores by an embedded DuckDB."""

import glob
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec

from rulegen.data.source import Source
from rulegen.engines.engine_source import EngineSource
from rulegen.rules.values import FEWEST_COLUMNS_FOR_BLANK

LARGE_BYTES = 64 * 2**20  # below this, starting DuckDB takes longer than it saves


@contextmanager
def embedded(source: Source) -> Iterator[Source]:
    """Yield DuckDB's view of a large source that it is sure to read alike, or else the source."""
    paths = getattr(source, "paths", None) or [getattr(source, "path", None)]
    is_large = paths[0] is not None and sum(map(os.path.getsize, paths)) >= LARGE_BYTES
    relation = _scan(source, paths) if is_large and find_spec("duckdb") else None
    if relation is None:
        yield source
        return
    from rulegen.engines.duckdb_engine import DuckDB

    with closing(DuckDB(source.name)) as engine:
        yield EngineSource(engine, relation, source.name, source.reading)


def _scan(source: Source, paths: list[str]) -> str | None:
    from rulegen.data.delimited import DelimitedFile
    from rulegen.data.names import folded
    from rulegen.data.opening import open_local
    from rulegen.targets.dialects import DUCKDB

    names = source.column_names
    layouts = set()
    for file in [source] if len(paths) == 1 else (open_local(p, source.reading) for p in paths):
        if not isinstance(file, DelimitedFile) or not file.encoding.startswith("utf-8"):
            return None
        layouts.add((file.column_names, file.separator, file.header_row))
    # Semicolons go with decimal commas, beside which 1.234 may be a thousand and more.
    separator = next((mark for mark in ",\t|" if layouts == {(names, mark, 1)}), None)
    if separator is None or len(set(map(folded, names))) < len(names):
        return None
    files = ", ".join(DUCKDB.text(glob.escape(os.path.abspath(path))) for path in paths)
    columns = ", ".join(f"{DUCKDB.text(name)}: 'VARCHAR'" for name in names)
    filled = " OR ".join(f"trim(t.{DUCKDB.identifier(name)}) <> ''" for name in names)
    scan = (
        f"read_csv([{files}], auto_detect = false, header = true, hive_partitioning = false, "
        f"delim = {DUCKDB.text(separator)}, quote = '\"', escape = '\"', columns = {{{columns}}})"
    )
    return scan if len(names) < FEWEST_COLUMNS_FOR_BLANK else f"(FROM {scan} t WHERE {filled})"
