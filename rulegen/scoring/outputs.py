"""The columns that a prediction adds to a row."""

from collections.abc import Iterable
from typing import Any

from rulegen.data.names import folded
from rulegen.data.notes import listed
from rulegen.errors import RulegenError
from rulegen.rules.model import RuleSet
from rulegen.rules.printing import format_condition

Outputs = dict[str, list[Any]]  # by column name, a value for each of `all_rules`

_NO_RULE = "no rule applies"


def outputs_of(rules: RuleSet, prefix: str, why: bool) -> Outputs:
    outputs: Outputs = {
        "prediction": [rule.label for rule in rules.all_rules],
        "confidence": [rule.confidence for rule in rules.all_rules],
        "rule": [rule.name for rule in rules.all_rules],
    }
    if why:
        reasons = [" and ".join(map(format_condition, rule.conditions)) for rule in rules.rules]
        outputs["why"] = [*reasons, _NO_RULE]
    return {prefix + name: values for name, values in outputs.items()}


def refuse_clash(source: str, inputs: Iterable[str], outputs: Outputs) -> None:
    """Letter case does not tell names apart here, since many readers of the result ignore it."""
    taken = set(map(folded, outputs))
    if names := [name for name in inputs if folded(name) in taken]:
        raise RulegenError(
            f"{source}: the output would repeat the input's {listed(names)}. "
            "Rename the output columns with --prefix, as in --prefix new_."
        )
