"""What a DATA argument points at: a database, several files or one."""

import glob
import os
import re
from typing import NamedTuple
from urllib.parse import unquote

from rulegen.errors import RulegenError

_URL = re.compile(r"([a-z][\w+.:-]+)://(.*)", re.IGNORECASE | re.DOTALL)
# Up to the last @, so that a password pasted without percent-encoding stays in one piece.
_LOGIN = re.compile(r"([^:/?]*):(.*)@([^@]*)", re.DOTALL)
_PASSWORD = re.compile(r"(?i)(\w://?[^\s:/]*:)\S*(?=@)|(password ?= ?)[^\s&]+")
_IN_A_FILE = ("duckdb", "sqlite")


class Address(NamedTuple):
    """A database URL, with its password kept apart."""

    scheme: str
    rest: str  # what follows ://
    password: str | None

    @classmethod
    def of(cls, url: str) -> "Address":
        found = _URL.fullmatch(url.strip())
        if not found:
            raise RulegenError("a database URL looks like postgresql://user@host/database.")
        address = cls(found[1].lower(), found[2], None)
        if address.kind not in _IN_A_FILE and (login := _LOGIN.fullmatch(address.rest)):
            return cls(address.scheme, f"{login[1]}@{login[3]}", unquote(login[2]))
        return address

    @property
    def kind(self) -> str:
        """The scheme without its `+driver`."""
        return self.scheme.partition("+")[0]

    @property
    def path(self) -> str:
        """The file of a database that is one: three slashes, then the path."""
        return os.path.expanduser(self.rest.removeprefix("/"))

    def __repr__(self) -> str:
        return f"{self.kind}://{self.rest.partition('?')[0]}"


def is_url(data: object) -> bool:
    return isinstance(data, str) and bool(_URL.fullmatch(data.strip()))


def without_passwords(message: str) -> str:
    """Hide the password of a URL that was given where a file's name belongs."""
    return _PASSWORD.sub(lambda found: f"{found[1] or found[2]}***", message)


def several_files(data: str | os.PathLike[str]) -> list[str] | None:
    """Return, in order, the files that a glob matches, or the Parquet files under a folder.

    None means that `data` is neither.
    """
    given = os.path.expanduser(data)
    if os.path.isdir(given):
        return _matching(os.path.join(glob.escape(given), "**", "*.parquet")) or None
    if os.path.exists(given) or glob.escape(given) == given:
        return None
    return _matching(given)


def files_behind(data: str | os.PathLike[str]) -> list[str]:
    """Return every file that reading `data` could open."""
    if is_url(data):
        address = Address.of(str(data))
        return [address.path] if address.kind in _IN_A_FILE else []
    return several_files(data) or [os.fspath(data)]


def _matching(pattern: str) -> list[str]:
    return sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True)))
