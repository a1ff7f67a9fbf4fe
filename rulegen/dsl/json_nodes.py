"""JSON values that know their place in the text, and refuse to be what they are not."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rulegen.dsl import literals
from rulegen.dsl.diagnostics import LoadError, SourceText, Span, brief, problem
from rulegen.errors import nearest

_DECODER = json.JSONDecoder(parse_int=float)
_SEPARATORS = re.compile(r"[\s,:]*")
_SEE_SCHEMA = "The JSON format is described in docs/language.md and rules.schema.json."


@dataclass(slots=True, eq=False)
class Node(Span):
    value: Any

    def string(self) -> str:
        if not isinstance(self.value, str):
            raise self._not("a string")
        return literals.whole_text(self.value, self)

    def number(self) -> float:
        if not isinstance(self.value, float):
            raise self._not("a number")
        return literals.finite(self.value, self)

    def boolean(self) -> bool:
        if not isinstance(self.value, bool):
            raise self._not("true or false")
        return self.value

    def scalar(self) -> str | float | bool:
        if isinstance(self.value, float):
            return self.number()
        if not isinstance(self.value, str | bool):
            raise self._not("a string, a number, true or false")
        return self.value if isinstance(self.value, bool) else self.string()

    def items(self, at_least_one: bool = False) -> list["Node"]:
        if not isinstance(self.value, list) or (at_least_one and not self.value):
            raise self._not("an array that is not empty" if at_least_one else "an array")
        return list(self._children())

    def members(self) -> dict[str, "Node"]:
        if not isinstance(self.value, dict):
            raise self._not("an object")
        members = {}
        children = self._children()
        for key, node in zip(children, children, strict=True):
            if key.value in members:
                raise problem("syntax", f"{brief(key.text)} is given twice", key, "Remove one.")
            members[key.value] = node
        return members

    def record(self, required: Sequence[str], optional: Collection[str]) -> dict[str, "Node"]:
        """Return the members of an object that has these keys and no others."""
        members = self.members()
        for key, node in members.items():
            if key not in required and key not in optional:
                meant = nearest(brief(key), [*required, *sorted(optional)])
                advice = f'Did you mean "{meant}"?' if meant else _SEE_SCHEMA
                raise problem("syntax", f'there is no key "{brief(key)}" here', node, advice)
        self.require(members, required)
        return members

    def require(self, members: dict[str, "Node"], keys: Sequence[str]) -> None:
        for key in keys:
            if key not in members:
                code = f"missing-{key}" if key in ("target", "default") else "syntax"
                raise problem(code, f'this object has no "{key}"', self, _SEE_SCHEMA)

    def _children(self) -> Iterator["Node"]:
        """Yield the elements, or the keys and values in turn. The text is known to be valid."""
        text, end = self.source.text, self.start + 1
        while (start := _after_separators(text, end)) < self.end - 1:
            value, end = _DECODER.raw_decode(text, start)
            yield Node(self.source, start, end, value)

    def _not(self, wanted: str) -> LoadError:
        found = brief(" ".join(brief(self.text).split()))
        return problem("syntax", f"expected {wanted}, but found {found}", self, _SEE_SCHEMA)


def parse_json(source: SourceText) -> Node:
    text = source.text
    start = len(text) - len(text.lstrip())
    try:
        return Node(source, start, len(text.rstrip()), _DECODER.decode(text))
    except json.JSONDecodeError as error:
        cause, start = error.msg.removesuffix(" at").removesuffix(" starting"), error.pos
    except RecursionError:
        cause = "It is nested too deeply"
    advice = "JSON has double quotes, no comments, and no comma before a closing bracket."
    span = Span(source, start, min(start + 1, len(text)))
    raise problem("syntax", f"this is not valid JSON. {cause}", span, advice)


def _after_separators(text: str, offset: int) -> int:
    match = _SEPARATORS.match(text, offset)
    assert match is not None
    return match.end()
