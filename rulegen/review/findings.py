"""What every check is given, and the codes that the checks report."""

from collections.abc import Sequence
from typing import NamedTuple

from rulegen.dsl.diagnostics import brief
from rulegen.dsl.located import Spans
from rulegen.rules.model import DEFAULT_RULE, Rule, RuleSet
from rulegen.rules.printing import format_name

# Unlike the loader's errors, these leave the file usable, so `--ignore` accepts them.
CODES = (
    "contradiction",
    "shadowed-rule",
    "needless-rule",
    "needless-condition",
    "stale-statistics",
    "undecided",
    "absent-column",
    "unseen-value",
    "unseen-label",
    "idle-rule",
    "confidence-drift",
)

_MOST_NAMED = 6


class Subject(NamedTuple):
    rules: RuleSet
    spans: Spans
    whole: bool  # false when rules that do not load were left out


def named(rule: Rule) -> str:
    """Return "rule r1", or "the default"."""
    return "the default" if rule.name == DEFAULT_RULE else f"rule {brief(format_name(rule.name))}"


def listed(names: Sequence[str]) -> str:
    """Return "a, b and c", with only the first few of a long list."""
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
