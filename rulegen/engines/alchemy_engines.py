"""SQLite, PostgreSQL and MySQL: how each is reached, kept from writing, and holds its columns."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from sqlalchemy import URL, Connection, event, make_url

from rulegen.engines.alchemy import AlchemyEngine
from rulegen.engines.engine import QueryError, Stored, within_calendar
from rulegen.engines.locations import Address
from rulegen.errors import RulegenError
from rulegen.targets import dialects

PASSWORD_VARIABLE = "RULEGEN_DB_PASSWORD"
_TIMEOUT = {"connect_timeout": "15"}
_AS_UTF8 = "CONVERT({0} USING utf8mb4)"


def _server_url(address: Address, scheme: str, **defaults: str) -> URL:
    url = make_url(f"{scheme}://{address.rest}")
    options = defaults | dict(url.query)
    given = options.pop("password", None)
    password = address.password or given or os.environ.get(PASSWORD_VARIABLE)
    return url.set(query=options, password=str(password) if password else None)


class SQLite(AlchemyEngine):
    dialect = dialects.SQLITE
    setup = ("PRAGMA query_only = ON",)
    table_names = (
        "SELECT name FROM sqlite_master "
        "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
    )

    _ANYTHING = Stored(
        None,
        as_text="CASE WHEN typeof({0}) = 'real' AND {0} = CAST({0} AS INTEGER) "
        "THEN CAST({0} AS INTEGER) ELSE {0} END",
        copy="CASE WHEN typeof({0}) = 'blob' THEN '0x' || hex({0}) ELSE {0} END",
    )

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        try:
            with super().transaction() as connection:
                # Python notices Ctrl-C only while it runs code of its own.
                connection.connection.set_progress_handler(lambda: None, 10**6)
                yield connection
        except QueryError as error:
            if str(error).endswith(": interrupted"):
                raise KeyboardInterrupt from None
            raise

    def url(self, address: Address) -> URL:
        uri = Path(address.path).resolve().as_uri()
        return URL.create("sqlite", database=uri, query={"mode": "ro", "uri": "true"})

    def stored(self, description: Any) -> Stored:
        return self._ANYTHING

    def columns(self, relation: str, table: str | None) -> list[tuple[str, Stored]]:
        columns = super().columns(relation, table)
        name = self.dialect.text((table or "").removeprefix("main."))
        flags = self.rows(f"SELECT name FROM pragma_table_info({name}) WHERE type LIKE 'bool%'")
        return [(name, kind._replace(is_flag=(name,) in flags)) for name, kind in columns]


class PostgreSQL(AlchemyEngine):
    dialect = dialects.POSTGRES
    # Nothing outlasts the transaction, since a pooler may pass the session on to someone else.
    setup = (
        "SET TRANSACTION READ ONLY; SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; "
        "SET LOCAL extra_float_digits = 3; "
        # A scan then always starts at the first row, and a long CASE is not compiled first.
        "SET LOCAL synchronize_seqscans = off; SET LOCAL jit = off",
    )
    table_names = (
        "SELECT oid::regclass::text FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND "
        "NOT relispartition AND relnamespace::regnamespace::text !~ '^(pg_|information_schema$)'"
    )

    def url(self, address: Address) -> URL:
        return _server_url(address, "postgresql+psycopg", client_encoding="utf8", **_TIMEOUT)

    def batches(self, sql: str) -> Iterator[pa.RecordBatch]:
        from rulegen.engines.postgres_copy import copied_batches

        with self.transaction() as connection:
            yield from copied_batches(connection.connection.driver_connection, sql)

    def stored(self, description: Any) -> Stored:
        match description[1]:  # the type's OID
            case 16:
                return Stored("boolean")
            case 20 | 21 | 23:
                return Stored("number")
            case 700 | 701:
                return Stored("number", as_text=None)
            case 1700:
                return Stored("number", "{0}::text")
            case 1082 | 1114 | 1184:
                day = within_calendar("{0}::text")
                return Stored("date", day, day, copy="{0}::text")
        return Stored("text", "{0}::text")


class MySQL(AlchemyEngine):
    dialect = dialects.MYSQL
    random = "RAND({seed})"  # numbering the rows would copy the table
    setup = (
        "SET time_zone = '+00:00', net_write_timeout = 3600",
        "START TRANSACTION READ ONLY",
    )
    table_names = "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()"

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        # PyMySQL would send a password as Latin-1, though the server's own client sends UTF-8.
        password = (self.pool.url.password or "").encode()
        event.listen(self.pool, "do_connect", lambda *call: call[-1].update(password=password))

    def url(self, address: Address) -> URL:
        return _server_url(address, "mysql+pymysql", charset="utf8mb4", **_TIMEOUT)

    def relation_of(self, query: str) -> str:
        # The server ignores a subquery's ORDER BY unless it has a LIMIT.
        if re.search(r"(?i)\border\s+by\b", query):
            limited = super().relation_of(f"{query}\nLIMIT {2**63 - 1}")
            with suppress(QueryError):  # it has one already
                self.columns(limited, None)
                return limited
        return super().relation_of(query)

    def abandon(self, connection: Connection, cursor: Any) -> None:
        # Only hanging up stops the server, and PyMySQL would go on to read from the closed socket.
        if result := getattr(cursor, "_result", None):
            result.unbuffered_active = False
        connection.invalidate()

    def stored(self, description: Any) -> Stored:
        is_one_wide = description[3] == 1
        match description[1]:  # the protocol's field type
            case 1:  # BOOLEAN is TINYINT(1)
                return Stored("number", is_flag=is_one_wide)
            case 16:
                return Stored("number", "{0} + 0", "{0} + 0", is_flag=is_one_wide)
            case 2 | 3 | 8 | 9 | 13:
                return Stored("number")
            case 4:
                return Stored("number", "CAST({0} AS DOUBLE)", None, is_float32=True)
            case 5:
                return Stored("number", as_text=None)
            case 0 | 246:
                return Stored("number", "CAST({0} AS CHAR)")
            case 7 | 10 | 12:
                text = "CAST({0} AS CHAR)"
                return Stored("date", f"IF({text} LIKE '0000-00-00%', NULL, {text})", copy=text)
            case 15 | 249 | 250 | 251 | 252 | 253 | 254 | 255:  # text or bytes
                copy = f"IF(CHARSET({{0}}) = 'binary', CONCAT('0x', HEX({{0}})), {_AS_UTF8})"
                return Stored("text", _AS_UTF8, copy=copy)
        return Stored("text", _AS_UTF8)


class VerifyOnly(AlchemyEngine):
    """A database that `verify` can run SQL in, through the driver that its URL names."""

    def __init__(self, address: Address) -> None:
        self.dialect = dialects.dialect_named(address.kind)
        super().__init__(address)

    def url(self, address: Address) -> URL:
        return _server_url(address, address.scheme)

    def stored(self, description: Any) -> Stored:
        raise RulegenError(
            f"{self.name}: {self.dialect.title} serves only for `verify --database`, not as DATA. "
            "Export the table as Parquet or CSV."
        )

    def missing_driver(self, address: Address) -> RulegenError:
        return RulegenError(
            f"{address.scheme}:// needs SQLAlchemy's driver for {self.dialect.title}. "
            "Install the one that the URL names."
        )


ENGINES: dict[str, type[AlchemyEngine]] = {"sqlite": SQLite, "postgres": PostgreSQL, "mysql": MySQL}
