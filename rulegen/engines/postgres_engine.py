"""PostgreSQL, through psycopg."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from sqlalchemy import URL

from rulegen.engines.alchemy import CONNECT_TIMEOUT, AlchemyEngine, server_url
from rulegen.engines.engine import Stored, within_calendar
from rulegen.engines.locations import Address
from rulegen.engines.postgres_copy import copied_batches
from rulegen.targets import dialects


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
        return server_url(address, "postgresql+psycopg", client_encoding="utf8", **CONNECT_TIMEOUT)

    def batches(self, sql: str) -> Iterator[pa.RecordBatch]:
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
