"""A comparison of two rule sets, laid out for a terminal and as JSON."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any

from rulegen.data.notes import counted
from rulegen.review.findings import named
from rulegen.review.movement import Move, Movement
from rulegen.rules.comparison import Comparison, Region
from rulegen.rules.model import Condition, Value
from rulegen.rules.printing import format_condition, format_name, format_value

_EXCEPTIONS_SHOWN = 8
_MOVES_SHOWN = 10  # for each pair of labels


def as_text(comparison: Comparison, movement: Movement | None) -> str:
    blocks = [[_headline(comparison)], *map(_region, comparison.regions)]
    if movement:
        blocks.append(_movement(movement))
    return "\n\n".join("\n".join(lines) for lines in blocks)


def as_dict(comparison: Comparison, movement: Movement | None) -> dict[str, Any]:
    regions = [
        _ends(region)
        | {
            "conditions": list(map(format_condition, region.conditions)),
            "unless": [list(map(format_condition, group)) for group in region.unless],
            "witness": {column: _plain(value) for column, value in region.witness.items()},
        }
        for region in comparison.regions
    ]
    data = movement and movement._asdict() | {
        "changed": movement.changed,
        "moves": [_ends(move) | {"rows": move.rows} for move in movement.moves],
    }
    outcome = {"verdict": comparison.verdict, "complete": comparison.complete}
    return outcome | {"regions": regions, "data": data}


def _headline(comparison: Comparison) -> str:
    if comparison.verdict == "same":
        return "Same: every possible row gets the same label."
    if comparison.verdict == "undecided":
        return "Undecided: the search ran out of steps before it found a difference or a proof."
    regions = counted(len(comparison.regions), "region")
    rest = "" if comparison.complete else ", and maybe in more (--limit shows more)"
    return f"Different: the label changes in {regions}{rest}."


def _region(region: Region) -> Iterator[str]:
    yield f"{_labels(region)} ({_rules(region)})"
    tests = list(map(format_condition, region.conditions))
    yield "  if " + "\n  and ".join(tests) if tests else "  for any row"
    for group in region.unless[:_EXCEPTIONS_SHOWN]:
        yield f"  unless {_all_of(group)}"
    if hidden := region.unless[_EXCEPTIONS_SHOWN:]:
        yield f"  and {counted(len(hidden), 'more exception')} (--json has all)"
    cells = (
        format_name(column) + (" is missing" if value is None else f" = {format_value(value)}")
        for column, value in region.witness.items()
    )
    if region.witness:
        yield f"  such as {', '.join(cells)}"


def _movement(movement: Movement) -> Iterator[str]:
    share = movement.changed / max(movement.rows, 1)
    yield (
        f"On {movement.source}, the label changes in {movement.changed:,} of "
        f"{counted(movement.rows, 'row')} ({share:.1%})."
    )
    by_labels: dict[str, list[Move]] = {}
    totals: Counter[str] = Counter()
    for move in movement.moves:
        by_labels.setdefault(_labels(move), []).append(move)
        totals[_labels(move)] += move.rows
    for labels, rows in totals.most_common():
        yield f"  {labels}: {counted(rows, 'row')}"
        for move in by_labels[labels][:_MOVES_SHOWN]:
            yield f"    {_rules(move)}: {move.rows:,}"
        if hidden := by_labels[labels][_MOVES_SHOWN:]:
            yield f"    other rules: {sum(move.rows for move in hidden):,}"
    before, after = movement.old_accuracy, movement.new_accuracy
    if before is not None and after is not None:
        yield f"Accuracy {before:.2%} -> {after:.2%} ({100 * (after - before):+.2f} points)"


def _labels(change: Region | Move) -> str:
    return f"{format_value(change.old.label)} -> {format_value(change.new.label)}"


def _rules(change: Region | Move) -> str:
    return f"was {named(change.old)}, now {named(change.new)}"


def _ends(change: Region | Move) -> dict[str, Any]:
    ends = {"old": change.old, "new": change.new}
    return {end: {"rule": rule.name, "label": rule.label} for end, rule in ends.items()}


def _all_of(conditions: Iterable[Condition]) -> str:
    return " and ".join(map(format_condition, conditions))


def _plain(value: Value | None) -> Value | None:
    """JSON has no dates or infinities; every target reads them from their plain text."""
    if isinstance(value, date) or (isinstance(value, float) and math.isinf(value)):
        return format_value(value)
    return value
