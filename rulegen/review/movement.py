"""How the rows of a table move between two rule sets."""

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from rulegen.review.optional_data import has_column
from rulegen.rules.comparison import label_key
from rulegen.rules.model import Rule, RuleSet

if TYPE_CHECKING:
    from rulegen.data.source import Source


class Move(NamedTuple):
    """The rows that `old` decided and `new` now decides, with another label."""

    old: Rule
    new: Rule
    rows: int


class Movement(NamedTuple):
    source: str
    rows: int
    moves: tuple[Move, ...]  # the largest first
    old_accuracy: float | None  # None unless the data has labels for both rule sets' target
    new_accuracy: float | None
    notes: tuple[str, ...]

    @property
    def changed(self) -> int:
        return sum(move.rows for move in self.moves)


def count_movement(old: RuleSet, new: RuleSet, source: "Source") -> Movement:
    from rulegen.engines.operations import tally
    from rulegen.scoring.tally import rule_counts

    same_target = (old.target.name, old.target.type) == (new.target.name, new.target.type)
    labelled = same_target and has_column(source, new.target.name)
    groups = tally([old, new], source, labelled=labelled)
    pairs: Counter[tuple[int, ...]] = Counter()
    for group, rows in groups.items():
        pairs[group.deciders] += rows
    before, after = old.all_rules, new.all_rules
    moves = (
        Move(before[was], after[now], rows)
        for (was, now), rows in sorted(pairs.items(), key=lambda pair: (-pair[1], pair[0]))
        if label_key(before[was].label) != label_key(after[now].label)
    )

    def accuracy(rules: RuleSet, which: int) -> float | None:
        support, right = map(sum, zip(*rule_counts(rules, groups, which), strict=True))
        return right / support if support else None

    accuracies = accuracy(old, 0), accuracy(new, 1)
    return Movement(source.name, groups.total(), tuple(moves), *accuracies, tuple(source.notes))
