"""Values that differ only in letter case or spacing. They are reported, and never merged."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from rulegen.data.names import folded
from rulegen.data.notes import counted, shown

_MOST_GROUPS = 5


def variants_with_counts(values: Sequence[str], counts: Iterable[int]) -> str:
    """Name the variants among the values that occur; blank if there are none."""
    rows = {value: count for value, count in zip(values, counts, strict=True) if count}
    alike = defaultdict(list)
    for value in rows:
        alike[folded(value)].append(value)
    groups = [group for group in alike.values() if len(group) > 1]
    named = (
        " and ".join(f"{shown(value)} ({counted(rows[value], 'row')})" for value in group)
        for group in groups[:_MOST_GROUPS]
    )
    more = len(groups) - _MOST_GROUPS
    return "; ".join(named) + (f"; and {more:,} more" if more > 0 else "")
