"""Rules as boxes in the space of all possible rows."""

from collections.abc import Iterable, Mapping, Sequence

from rulegen.rules.axes import Seen, make_axis
from rulegen.rules.model import Column, Condition, Rule, Value

__all__ = ["Box", "Seen", "Space", "is_empty", "overlap"]

# The mask of cells allowed in each column. A column that is not a key allows every cell.
Box = dict[str, int]


def is_empty(box: Box) -> bool:
    return 0 in box.values()


def overlap(box: Box, other: Box) -> Box:
    both = box.copy()
    for column, mask in other.items():
        both[column] = both.get(column, mask) & mask
    return both


class Space:
    """Every possible row, or every row made of what `domain` saw, as some rules divide them."""

    def __init__(
        self,
        columns: Iterable[Column],
        rules: Sequence[Rule],
        domain: Mapping[str, Seen] | None = None,
    ) -> None:
        # The leaves of a tree share their conditions, and identity is far quicker than a hash.
        distinct = {id(condition): condition for rule in rules for condition in rule.conditions}
        tests: dict[str, list[Condition]] = {}
        for condition in distinct.values():
            tests.setdefault(condition.column, []).append(condition)
        self.axes = {
            column.name: make_axis(column, tests[column.name], (domain or {}).get(column.name))
            for column in columns
            if column.name in tests
        }
        self.full = {name: axis.full for name, axis in self.axes.items()}
        masks = {key: self.mask(condition) for key, condition in distinct.items()}
        self.boxes: list[Box] = []
        for rule in rules:
            box: Box = {}
            for condition in rule.conditions:
                column, mask = condition.column, masks[id(condition)]
                if not mask or mask != self.full[column]:
                    box[column] = box.get(column, mask) & mask
            self.boxes.append(box)

    def mask(self, condition: Condition) -> int:
        return self.axes[condition.column].mask(condition)

    def cost(self, box: Box) -> int:
        return sum(self.axes[column].cost(mask) for column, mask in box.items())

    def conditions(self, box: Box) -> tuple[Condition, ...]:
        return tuple(
            condition
            for column, axis in self.axes.items()
            if column in box
            for condition in axis.conditions(box[column])
        )

    def example(self, box: Box) -> dict[str, Value | None]:
        """Return a row in the box, with a value for each tested column."""
        return {name: axis.example(box.get(name, axis.full)) for name, axis in self.axes.items()}
