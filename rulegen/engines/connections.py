"""Connecting to the database that a URL names."""

import os
from contextlib import closing
from importlib.util import find_spec

from rulegen.engines.engine import Engine
from rulegen.engines.locations import Address
from rulegen.errors import RulegenError, missing_extra

_EXTRAS = {
    "duckdb": "duckdb",
    "sqlite": "sqlite",
    "postgresql": "postgres",
    "postgres": "postgres",
    "mysql": "mysql",
    "mariadb": "mysql",
    # These serve only `verify`. The sqlite extra is just SQLAlchemy.
    **dict.fromkeys(("bigquery", "clickhouse", "mssql", "snowflake"), "sqlite"),
}


def connect(url: str) -> closing[Engine]:
    address = Address.of(url)
    if address.kind not in _EXTRAS:
        raise RulegenError(
            f"cannot read from {address.kind}:// addresses. A database URL starts with "
            "duckdb://, sqlite://, postgresql:// or mysql://. For remote files, give duckdb:// "
            "and a --query that names them."
        )
    if address.path is not None and not os.path.isfile(address.path):
        raise RulegenError(
            f"{address}: no such database file. Write {address.kind}:///relative/path or "
            f"{address.kind}:////absolute/path."
        )
    if not find_spec("duckdb" if address.kind == "duckdb" else "sqlalchemy"):
        raise missing_extra(f"{address.kind}://", _EXTRAS[address.kind])
    return closing(_engine(address))


def _engine(address: Address) -> Engine:
    match address.kind:
        case "duckdb":
            from rulegen.engines.duckdb_engine import DuckDB

            return DuckDB(address)
        case "sqlite":
            from rulegen.engines.sqlite_engine import SQLite

            return SQLite(address)
        case "postgresql" | "postgres":
            from rulegen.engines.postgres_engine import PostgreSQL

            return PostgreSQL(address)
        case "mysql" | "mariadb":
            from rulegen.engines.mysql_engine import MySQL

            return MySQL(address)
    from rulegen.engines.verify_only import VerifyOnly

    return VerifyOnly(address)
