"""How well a rule set does on labelled rows."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from rulegen.rules.checksum import is_stale
from rulegen.rules.model import Counts, Label, RuleSet
from rulegen.scoring.tally import Tally, rule_counts


class ClassFigures(NamedTuple):
    label: Label
    rows: int
    predicted: int
    right: int
    precision: float | None  # None when the class is never predicted
    recall: float | None  # None when it never occurs


class RuleFigures(NamedTuple):
    """A rule on this data, and as its file records it. Shares are fractions."""

    name: str
    label: Label
    rows: int
    right: int
    support: float
    confidence: float | None
    recorded_support: float | None
    recorded_confidence: float | None


@dataclass(frozen=True, repr=False)
class Evaluation:
    source: str
    rows: int
    unlabelled: int  # rows left out because their target is missing
    classes: tuple[ClassFigures, ...]
    confusion: dict[Label, dict[Label, int]]  # by actual label, then by predicted label
    rules: tuple[RuleFigures, ...]
    notes: tuple[str, ...] = ()

    @classmethod
    def from_tally(
        cls, rules: RuleSet, tally: Tally, source: str, notes: tuple[str, ...] = ()
    ) -> Self:
        """The tally must have some labelled rows."""
        given = [rule.label for rule in rules.all_rules]
        pairs: Counter[tuple[Label, Label]] = Counter()
        for (deciders, actual), count in tally.items():
            if actual is not None:
                pairs[actual, given[deciders[0]]] += count
        labels = sorted({actual for actual, _ in pairs}.union(given))
        confusion = {a: {p: pairs.get((a, p), 0) for p in labels} for a in labels}
        rows = pairs.total()
        return cls(
            source=source,
            rows=rows,
            unlabelled=tally.total() - rows,
            classes=tuple(_class_figures(label, confusion) for label in labels),
            confusion=confusion,
            rules=_rule_figures(rules, rule_counts(rules, tally), rows),
            notes=notes,
        )

    @property
    def labels(self) -> tuple[Label, ...]:
        return tuple(self.confusion)

    @property
    def right(self) -> int:
        return sum(figures.right for figures in self.classes)

    @property
    def accuracy(self) -> float:
        return self.right / self.rows

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that occur."""
        recalls = [figures.recall for figures in self.classes if figures.recall is not None]
        return sum(recalls) / len(recalls)

    @property
    def majority(self) -> Label:
        return max(self.classes, key=lambda figures: figures.rows).label

    @property
    def baseline(self) -> float:
        """The accuracy of always answering `majority`."""
        return max(figures.rows for figures in self.classes) / self.rows

    def mistakes(self) -> list[tuple[Label, Label, int]]:
        """Return (actual, predicted, rows), the commonest first."""
        cells = ((a, p, n) for a, row in self.confusion.items() for p, n in row.items() if a != p)
        return sorted((cell for cell in cells if cell[2]), key=lambda cell: -cell[2])

    def to_dict(self) -> dict[str, Any]:
        scalars = "source rows unlabelled right accuracy balanced_accuracy majority baseline"
        return {name: getattr(self, name) for name in scalars.split()} | {
            "labels": list(self.labels),
            "confusion": [list(row.values()) for row in self.confusion.values()],
            "classes": [figures._asdict() for figures in self.classes],
            "rules": [figures._asdict() for figures in self.rules],
        }

    def __repr__(self) -> str:
        from rulegen.scoring.evaluation_view import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from rulegen.scoring.evaluation_view import as_html

        return as_html(self)


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _class_figures(label: Label, confusion: dict[Label, dict[Label, int]]) -> ClassFigures:
    rows, right = sum(confusion[label].values()), confusion[label][label]
    predicted = sum(row[label] for row in confusion.values())
    precision, recall = _share(right, predicted), _share(right, rows)
    return ClassFigures(label, rows, predicted, right, precision, recall)


def _rule_figures(rules: RuleSet, counts: list[Counts], rows: int) -> tuple[RuleFigures, ...]:
    recorded = rules.without_counts() if is_stale(rules) else rules
    recorded_rows = recorded.measured_rows
    return tuple(
        RuleFigures(
            name=rule.name,
            label=rule.label,
            rows=support,
            right=right,
            support=support / rows,
            confidence=_share(right, support),
            recorded_support=_share(rule.counts.support, recorded_rows) if rule.counts else None,
            recorded_confidence=rule.confidence,
        )
        for rule, (support, right) in zip(recorded.all_rules, counts, strict=True)
    )
