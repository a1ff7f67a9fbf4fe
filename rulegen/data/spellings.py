"""Values that differ only in letter case. They are reported, and never merged."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from unicodedata import normalize

from rulegen.data.notes import counted, shown

_MOST_GROUPS = 5


def case_variants(values: Iterable[str]) -> list[list[str]]:
    """Return each group of distinct values that differ only in letter case."""
    groups = defaultdict(list)
    for value in values:
        groups[normalize("NFC", value).casefold()].append(value)
    return [group for group in groups.values() if len(group) > 1]


def variants_with_counts(values: Sequence[str], counts: Iterable[int]) -> str:
    """Name the case variants among the values that occur; blank if there are none."""
    rows = {value: count for value, count in zip(values, counts, strict=True) if count}
    groups = case_variants(rows)
    named = (
        " and ".join(f"{shown(value)} ({counted(rows[value], 'row')})" for value in group)
        for group in groups[:_MOST_GROUPS]
    )
    more = len(groups) - _MOST_GROUPS
    return "; ".join(named) + (f"; and {more:,} more" if more > 0 else "")
