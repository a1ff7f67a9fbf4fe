"""Data for the reviews that also work without it, and then load no numeric library."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rulegen.data.reading import Reading
from rulegen.errors import RulegenError, flag

if TYPE_CHECKING:
    from rulegen.data.source import Source


@contextmanager
def open_optional(data: Any, reading: Mapping[str, Any]) -> Iterator["Source | None"]:
    if data is not None:
        from rulegen.engines.opening import open_source

        with open_source(data, **reading) as source:
            yield source
        return
    Reading.of(**reading)
    if given := [name for name, value in reading.items() if value is not None]:
        raise RulegenError(f"{flag(given[0])} says how to read DATA, but no DATA was given.")
    yield None


def has_column(source: "Source", name: str) -> bool:
    try:
        source.resolve([name])
    except RulegenError:
        return False
    return True
