"""Working on batches while the next ones are read."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_UNDER_WAY = 3  # bounds the memory in use, and is enough to keep up with one reader


def pipelined(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`. Items are read in the caller's thread, and worked on in others."""
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(_UNDER_WAY) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            while pending and (len(pending) == _UNDER_WAY or pending[0].done()):
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
