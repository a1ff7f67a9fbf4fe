"""Databases that cannot be DATA."""

from typing import Any

from sqlalchemy import URL

from rulegen.engines.alchemy import AlchemyEngine, server_url
from rulegen.engines.engine import Stored
from rulegen.engines.locations import Address
from rulegen.errors import RulegenError
from rulegen.targets import dialects


class VerifyOnly(AlchemyEngine):
    """A database that `verify` can run SQL in, through the driver that its URL names."""

    def __init__(self, address: Address) -> None:
        self.dialect = dialects.dialect_named(address.kind)
        super().__init__(address)

    def url(self, address: Address) -> URL:
        return server_url(address, address.scheme)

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
