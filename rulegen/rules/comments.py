"""Where a comment stands, relative to the part of the file that it belongs to."""

from collections.abc import Iterable
from typing import Literal, Self

Place = Literal[
    "top",  # of the file, before `rulegen 1`
    "above",  # the usual place; the file's own comments follow `rulegen 1`
    "apart",  # above, with a blank line after it
    "beside",  # at the end of the part's first line
    "above-label",
    "beside-label",
    "above-counts",
    "beside-counts",
    "end",  # of the file
]


class Placed(str):
    """A comment with its place. Code that only carries comments along sees a string."""

    place: Place

    def __new__(cls, text: str, place: Place = "above") -> Self:
        comment = super().__new__(cls, text)
        comment.place = place
        return comment


def place_of(comment: str) -> Place:
    return comment.place if isinstance(comment, Placed) else "above"


def off_the_counts(comments: tuple[str, ...]) -> tuple[str, ...]:
    """Move a rule's comments from its counts, which are being dropped, to above the rule."""
    moved = (str(c) if place_of(c).endswith("-counts") else c for c in comments)
    return tuple(sorted(moved, key=lambda comment: place_of(comment) not in ("above", "apart")))


def off_the_measurement(own: Iterable[str], orphans: Iterable[str]) -> tuple[str, ...]:
    """Add the comments of the `measured` line, which is being dropped, to the file's own."""
    return tuple(sorted((*own, *map(str, orphans)), key=lambda c: place_of(c) == "end"))
