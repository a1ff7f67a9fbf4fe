"""The checksum that ties a file's statistics to the rules they were counted for."""

import json
from hashlib import sha256

from rulegen.errors import RulegenError
from rulegen.rules.model import RuleSet
from rulegen.rules.printing import format_condition, format_value


def checksum(rules: RuleSet) -> str:
    canonical = [
        [sorted(map(format_condition, rule.conditions)), format_value(rule.label), rule.counts]
        for rule in rules.all_rules
    ]
    return sha256(json.dumps(canonical).encode()).hexdigest()[:8]


def is_stale(rules: RuleSet) -> bool:
    return rules.measurement is not None and rules.measurement.checksum != checksum(rules)


def require_fresh(rules: RuleSet) -> None:
    if is_stale(rules):
        raise RulegenError(
            "the rules were edited after their support and confidence were counted. Recount with "
            "`rulegen measure RULES DATA`, or drop the figures with `rulegen fmt --drop-stats`."
        )
