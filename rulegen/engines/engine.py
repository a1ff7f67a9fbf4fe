"""What rulegen needs of a database or of Spark."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from rulegen.errors import RulegenError
from rulegen.rules.model import ColumnType
from rulegen.targets.dialect import Dialect


class LostConnection(RulegenError):
    """The engine could not be reached, or went away."""


class QueryError(RulegenError):
    """The engine is still there, but it would not run a query to its end."""


class Stored(NamedTuple):
    """How an engine holds a column. In the SQL, `{0}` is the column."""

    type: ColumnType | None  # None: only the values tell
    fetch: str = "{0}"  # gives a value that the driver hands over without loss
    as_text: str | None = "{0}"  # None: its text in SQL is not its text in rulegen, as with 1.0
    is_flag: bool = False  # boolean, provided that it holds only 0 and 1
    arrow: pa.DataType | None = None  # to turn what was fetched into


class Engine(ABC):
    """Runs queries that only read. Several may be under way at once."""

    name: str  # safe to print
    dialect: Dialect
    random: str | None = None  # a repeatable number in [0, 1) for each row, given `{seed}`

    @abstractmethod
    def columns(self, relation: str, table: str | None) -> list[tuple[str, Stored]]:
        """Describe what follows FROM. `table` is its name, unless it is a query."""

    @abstractmethod
    def batches(self, sql: str) -> Iterator[pa.RecordBatch]:
        """Run a query whose result may be larger than memory."""

    @abstractmethod
    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        """Run a query with a small result."""

    @abstractmethod
    def close(self) -> None: ...
