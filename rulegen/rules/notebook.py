"""A rule set as a table for notebooks."""

from html import escape

from rulegen.rules.model import Rule, RuleSet
from rulegen.rules.printing import format_condition, format_name, format_value

_MOST_RULES = 200


def rules_html(rules: RuleSet) -> str:
    total = rules.measured_rows
    header = ["rule", "if", f"then {format_name(rules.target.name)}"]
    header += ["support", "confidence"] if rules.measurement else []
    rows = [_cells(rule, total) for rule in rules.rules[:_MOST_RULES]]
    if len(rules.rules) > _MOST_RULES:
        rows.append(["…", f"{len(rules.rules) - _MOST_RULES:,} more: print() shows them all"])
    rows.append(_cells(rules.default, total))
    # The classes keep MathJax from reading a pair of dollar signs as a formula.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        "<caption>The first rule that matches decides.</caption>"
        f"<thead>{_row('th', header)}</thead>"
        f"<tbody>{''.join(_row('td', cells) for cells in rows)}</tbody></table>"
    )


def _cells(rule: Rule, total: int) -> list[str]:
    tests = "\nand ".join(map(format_condition, rule.conditions))
    cells = [rule.name, tests or "otherwise", format_value(rule.label)]
    if rule.counts:
        cells.append(f"{rule.counts.support / max(total, 1):.1%} ({rule.counts.support:,})")
        cells.append("" if rule.confidence is None else f"{rule.confidence:.1%}")
    return cells


def _row(tag: str, cells: list[str]) -> str:
    style = "text-align:left;vertical-align:top;white-space:pre-wrap"
    return "<tr>" + "".join(f'<{tag} style="{style}">{escape(c)}</{tag}>' for c in cells) + "</tr>"
