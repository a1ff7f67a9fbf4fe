"""Long work says what it is doing; only the command line shows it."""

from collections.abc import Iterator
from contextlib import contextmanager

_stages: list[str] = []


@contextmanager
def stage(description: str) -> Iterator[None]:
    _stages.append(description)
    try:
        yield
    finally:
        _stages.remove(description)


def current_stage() -> str | None:
    return next(iter(_stages[-1:]), None)
