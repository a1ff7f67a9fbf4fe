"""A table or a query in an engine, as a source of rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Self

import pyarrow as pa

from rulegen.data.reading import Reading
from rulegen.data.source import Source, Types
from rulegen.data.table import Table
from rulegen.engines.engine import Engine
from rulegen.errors import RulegenError
from rulegen.rules.model import Column, ColumnType


class EngineSource(Source):
    """The schema says what type a column has, so that the rules compile for the same table."""

    def __init__(
        self, engine: Engine, relation: str, name: str, reading: Reading, table: str | None = None
    ) -> None:
        columns = engine.columns(relation, table)
        super().__init__(name, [name for name, _ in columns], reading)
        self.engine = engine
        self.relation = relation  # SQL that can follow FROM, and takes an alias
        self.stored = dict(columns)

    @classmethod
    def chosen_by(cls, reading: Reading, engine: Engine) -> Self:
        """Return the table or the query that the reading options name."""
        if (reading.table is None) == (reading.query is None):
            raise RulegenError(f"{engine.name}: give either --table NAME or --query SQL.")
        for option in ("sheet", "separator", "encoding", "header_row"):
            if getattr(reading, option) is not None:
                raise RulegenError(f"--{option.replace('_', '-')} does not apply to a database.")
        if reading.table is not None:
            relation = engine.dialect.table_name(reading.table)
            return cls(engine, relation, reading.table, reading, reading.table)
        query = str(reading.query).rstrip("; \t\r\n")
        return cls(engine, f"({query}\n)", "query", reading)  # it may end in a comment

    def cell(self, name: str) -> str:
        """Return the SQL for a column of the relation, whose alias is always `t`."""
        return self.engine.dialect.column(name, "t.")

    def cell_as_text(self, name: str) -> str:
        """Return the SQL for a column that rules are to read as text."""
        return f"({(self.stored[name].as_text or '{0}').format(self.cell(name))})"

    def exact_text(self, name: str) -> str:
        """Return the SQL for a column's trimmed text, which no collation confuses with another."""
        from rulegen.targets.sql_expressions import guarded  # Jinja is slow to load

        return guarded(Column(name, "text"), self.engine.dialect, self.cell_as_text(name))

    def cells(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        return self.cells_from(names, f"{self.relation} t")

    def cells_from(
        self, names: Sequence[str], rows: str, extras: Mapping[str, str] | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Yield columns of `rows`, the rest of a query after FROM, and then any `extras`."""
        fetched = {name: self.stored[name].fetch.format(self.cell(name)) for name in names}
        fetched |= extras or {}
        chosen = ", ".join(f"{sql} AS c{place}" for place, sql in enumerate(fetched.values()))
        kinds = {name: self.stored[name].arrow for name in names}
        for batch in self.engine.batches(f"SELECT {chosen} FROM {rows}"):
            columns = [
                column if kinds.get(name) is None else column.cast(kinds[name])
                for name, column in zip(fetched, batch.columns, strict=True)
            ]
            yield pa.RecordBatch.from_arrays(columns, list(fetched))

    def read(self, types: Types) -> Table:
        return super().read(self.with_schema(types))

    def infer_types(self, names: Iterable[str]) -> dict[str, ColumnType]:
        types = self.with_schema(dict.fromkeys(names))
        inferred = super().infer_types(name for name, kind in types.items() if kind is None)
        return {name: kind or inferred[name] for name, kind in types.items()}

    def with_schema(self, types: Types) -> dict[str, ColumnType | None]:
        """Fill in the types that the schema knows."""
        actual = self.resolve(types)
        return {name: kind or self._schema_type(actual[name]) for name, kind in types.items()}

    def _schema_type(self, name: str) -> ColumnType | None:
        if self.stored[name].is_flag:
            others = f"SELECT 1 FROM {self.relation} t WHERE {self.cell(name)} NOT IN (0, 1)"
            kind = self.stored[name].type if self.engine.rows(f"{others} LIMIT 1") else "boolean"
            self.stored[name] = self.stored[name]._replace(type=kind, is_flag=False)
        return self.stored[name].type
