"""`diff`: whether and where two rule sets give different labels."""

from dataclasses import dataclass
from typing import Any

from rulegen.dsl.loader import Rules, as_rules
from rulegen.errors import RulegenError
from rulegen.progress import stage
from rulegen.review.difference_view import as_dict, as_text
from rulegen.review.movement import Movement, count_movement
from rulegen.review.optional_data import open_optional
from rulegen.rules.comparison import Comparison, compare


@dataclass(frozen=True, repr=False)
class Difference(Comparison):
    """A comparison over every possible row, and what it does to the data, if there was any."""

    data: Movement | None = None

    def to_dict(self) -> dict[str, Any]:
        return as_dict(self, self.data)

    def __repr__(self) -> str:
        return as_text(self, self.data)


def diff(
    old: Rules, new: Rules, data: Any = None, *, limit: int = 20, **reading: Any
) -> Difference:
    """Compare the labels that two rule sets give. At most `limit` changed regions are listed."""
    if limit < 1:
        raise RulegenError("--limit must be at least 1.")
    before, after = as_rules(old), as_rules(new)
    with open_optional(data, reading) as source, stage("Comparing"):
        comparison = compare(before, after, limit)
        movement = count_movement(before, after, source) if source else None
    return Difference(comparison.regions, comparison.complete, movement)
