"""The printed form of a rule set."""

import json
from datetime import date

from rulegen.rules.model import (
    FORMAT_VERSION,
    Among,
    Bound,
    Condition,
    Label,
    Missing,
    Rule,
    RuleSet,
    Value,
    Within,
)

_KEYWORDS = (
    "and checksum column confidence default false if in is measured missing not on or rule "
    "rulegen support target then true"
)
KEYWORDS = frozenset(_KEYWORDS.split())


def format_name(name: str) -> str:
    if name.isascii() and name.isidentifier() and name.lower() not in KEYWORDS:
        return name
    return "`" + name.replace("`", "``") + "`"


def format_value(value: Value | Label) -> str:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return json.dumps(value, ensure_ascii=False)


def format_condition(condition: Condition) -> str:
    name = format_name(condition.column)
    if isinstance(condition, Missing):
        return f"{name} is not missing" if condition.negated else f"{name} is missing"
    test = _set_test(name, condition) if isinstance(condition, Among) else _range(name, condition)
    return f"({test} or missing)" if condition.or_missing else test


def format_rules(rules: RuleSet) -> str:
    declarations = [f"target {format_name(rules.target.name)}: {rules.target.type}"]
    declarations += [f"column {format_name(c.name)}: {c.type}" for c in rules.columns]
    blocks = [f"rulegen {FORMAT_VERSION}", "\n".join(declarations)]
    if measured := rules.measurement:
        blocks.append(f'measured on {format_value(measured.source)} checksum "{measured.checksum}"')
    total = sum(rule.counts.support for rule in rules.all_rules if rule.counts)
    return "\n\n".join(blocks + [_rule(rule, total) for rule in rules.all_rules]) + "\n"


def _set_test(name: str, test: Among) -> str:
    values = ", ".join(map(format_value, test.values))
    if len(test.values) == 1:
        return f"{name} {'!=' if test.negated else '='} {values}"
    return f"{name} {'not in' if test.negated else 'in'} ({values})"


def _range(name: str, test: Within) -> str:
    def sign(direction: str, bound: Bound) -> str:
        return direction + "=" * bound.inclusive

    low, high = test.low, test.high
    if high is None:
        assert low is not None
        return f"{name} {sign('>', low)} {format_value(low.value)}"
    start = f"{format_value(low.value)} {sign('<', low)} " if low else ""
    return f"{start}{name} {sign('<', high)} {format_value(high.value)}"


def _rule(rule: Rule, total: int) -> str:
    if rule.conditions:
        tests = "\n  and ".join(map(format_condition, rule.conditions))
        text = f"rule {format_name(rule.name)}\n  if {tests}\n  then {format_value(rule.label)}"
    else:
        text = f"default {format_value(rule.label)}"
    if rule.counts:
        support, right = rule.counts
        text += f"\n  support {support / max(total, 1):.1%} ({support})"
        text += f", confidence {right / support:.1%} ({right})" if support else ""
    return text
