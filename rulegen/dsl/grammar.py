"""The Lark parser, and the tokens that it is fed.

Lark's own lexer counts lines and columns for every token, which takes longer than parsing. The
scanner here joins the grammar's terminals into one pattern, and keeps only offsets.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from importlib.util import cache_from_source
from typing import Any

from lark import Lark

from rulegen.dsl.diagnostics import SourceText
from rulegen.dsl.statements import StatementBuilder, Token

STARTERS = frozenset({"RULEGEN", "TARGET", "COLUMN", "MEASURED", "RULE", "DEFAULT"})
END = "$END"
UNKNOWN = "UNKNOWN"  # a character that starts no token


@cache
def _lark() -> Lark:
    grammar = (files("rulegen.grammars") / "rules.lark").read_text(encoding="utf-8")
    builder: Any = StatementBuilder
    # Building the tables takes longer than reading most files, so they are kept like bytecode.
    tables = cache_from_source(__file__) + ".lark"
    return Lark(
        grammar,
        parser="lalr",
        lexer="basic",
        keep_all_tokens=True,
        transformer=builder,
        cache=tables,
    )


@cache
def _scanner() -> tuple[re.Pattern[str], dict[str, str]]:
    """Return the pattern of a token, and the terminal of each keyword and punctuation mark."""
    terminals = [t for t in _lark().terminals if not t.name.startswith("_")]
    fixed = {t.pattern.value: t.name for t in terminals if t.pattern.type == "str"}
    patterns = {t.name: t.pattern.value for t in terminals if t.pattern.type == "re"}
    patterns |= {name: re.escape(mark) for mark, name in fixed.items() if not mark.isalpha()}
    choices = "|".join(f"(?P<{name}>{pattern})" for name, pattern in patterns.items())
    return re.compile(rf"\s*+(?:{choices}|(?P<{UNKNOWN}>.)|\Z)"), fixed


def new_parser() -> Any:
    """Return a parser to feed. It raises `lark.UnexpectedToken`, and END returns the result."""
    return _lark().parse_interactive("")


def scan(source: SourceText, start: int, end: int) -> Iterator[Token]:
    pattern, fixed = _scanner()
    for match in pattern.finditer(source.text, start, end):
        if kind := match.lastgroup:
            first, last = match.span(kind)
            if kind == "NAME":
                kind = fixed.get(match[kind].lower(), kind)
            yield Token(source, first, last, kind)
