"""Databases that rulegen reads no data from, but where `verify` can run its SQL."""

import os
from typing import Any

from sqlalchemy import URL, make_url
from sqlalchemy.exc import NoSuchModuleError

from rulegen.engines.alchemy import AlchemyEngine
from rulegen.engines.alchemy_engines import PASSWORD_VARIABLE
from rulegen.engines.engine import Stored
from rulegen.engines.locations import Address
from rulegen.errors import RulegenError
from rulegen.targets.dialect import Dialect


class OtherDatabase(AlchemyEngine):
    """Reached through the SQLAlchemy driver that the user names and installs."""

    setup = ()

    def __init__(self, address: Address, scheme: str, dialect: Dialect) -> None:
        self._scheme, self.dialect = scheme, dialect
        try:
            driver = URL.create(scheme).get_dialect()
            # Drivers written for SQLAlchemy 1 call it `dbapi`.
            (getattr(driver, "dbapi", None) or driver.import_dbapi)()
        except (ImportError, NoSuchModuleError):
            raise RulegenError(f"{address}: install the SQLAlchemy driver {scheme}.") from None
        super().__init__(address)

    def url(self, address: Address) -> URL:
        url = make_url(f"{self._scheme}://{address.rest}")
        return url.set(password=address.password or os.environ.get(PASSWORD_VARIABLE))

    def stored(self, description: Any) -> Stored:
        return Stored(None)
