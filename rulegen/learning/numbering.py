"""The names of learned rules."""

from dataclasses import replace

from rulegen.rules.model import RuleSet


def numbered(rules: RuleSet) -> RuleSet:
    """Name the rules r1, r2 and so on, closing the gaps that simplifying left."""
    renamed = (replace(rule, name=f"r{place}") for place, rule in enumerate(rules.rules, 1))
    return replace(rules, rules=tuple(renamed))
