"""Writing rules back, in the format that they came in."""

import json
from typing import Any

from rulegen.dsl.diagnostics import SourceText
from rulegen.dsl.loader import is_json, read_text
from rulegen.errors import RulegenError
from rulegen.files import write_text
from rulegen.rules.json_form import format_json
from rulegen.rules.model import RuleSet


def format_like(rules: RuleSet, source: SourceText) -> str:
    """Return the rules in the format of `source`, having checked that the text says the same."""
    text = format_json(rules) if is_json(source) else str(rules)
    if text != source.text:
        again = read_text(text, source.name)
        if again.diagnostics or not again.rules or not _same(again.rules, rules):
            cause = again.diagnostics[0].message if again.diagnostics else "a fault in rulegen"
            raise RulegenError(
                f"{source.name}: left as it was, since the new text would not load as the same "
                f"rules: {cause}"
            )
    return text


def rewrite(rules: RuleSet, source: SourceText) -> None:
    """Put `rules` in the place of the file that `source` was read from."""
    write_text(source.name, format_like(rules, source))


def _same(one: RuleSet, other: RuleSet) -> bool:
    return one == other or _content(one) == _content(other)


def _content(rules: RuleSet) -> tuple[object, list[str]]:
    """Return the rules, and apart from them the words of the comments, which may have moved."""
    words: list[str] = []

    def uncommented(part: dict[str, Any]) -> Any:
        words.extend(" ".join(part.pop("comments", ())).split())
        return part.get("text", part)

    return json.loads(format_json(rules), object_hook=uncommented), sorted(words)
