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
}
_ONLY_TO_VERIFY = ("bigquery", "clickhouse", "mssql", "snowflake")


def connect(url: str) -> closing[Engine]:
    address = Address.of(url)
    # The sqlite extra is just SQLAlchemy.
    is_only_to_verify = address.kind in _ONLY_TO_VERIFY
    extra = "sqlite" if is_only_to_verify else _EXTRAS.get(address.kind)
    if extra is None:
        raise RulegenError(
            f"cannot read from {address.kind}:// addresses. A database URL starts with "
            "duckdb://, sqlite://, postgresql:// or mysql://. For remote files, give duckdb:// "
            "and a --query that names them."
        )
    in_memory = extra == "duckdb" and address.path in ("", ":memory:")  # for a query on files
    if address.kind in ("duckdb", "sqlite") and not in_memory and not os.path.isfile(address.path):
        raise RulegenError(
            f"{address}: no such database file. Write {extra}:///relative/path or "
            f"{extra}:////absolute/path."
        )
    if not find_spec("duckdb" if extra == "duckdb" else "sqlalchemy"):
        raise missing_extra(f"{address.kind}://", extra)
    if extra == "duckdb":
        from rulegen.engines.duckdb_engine import DuckDB

        return closing(DuckDB(repr(address), None if in_memory else address.path))
    from rulegen.engines.alchemy_engines import ENGINES, VerifyOnly

    return closing(VerifyOnly(address) if is_only_to_verify else ENGINES[extra](address))
