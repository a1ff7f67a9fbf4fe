"""Saying what went wrong at a token that the grammar does not allow."""

import re
from collections.abc import Sequence

from rulegen.dsl.diagnostics import Diagnostic, Span, brief
from rulegen.dsl.grammar import END, STARTERS
from rulegen.dsl.known_mistakes import AT_THE_TOKEN, ONE_TOKEN_BACK, RANGE_HELP, Mistake
from rulegen.dsl.statements import Token
from rulegen.errors import nearest
from rulegen.rules.printing import KEYWORDS

_REACH = 300  # characters that a pattern may look at

_WORDS = {
    "NAME": "a name",
    "STRING": "text in double quotes",
    "NUMBER": "a number",
    "PERCENT": "a percentage",
    "EQUALITY": "`=`, `!=`",
    "BELOW": "`<`, `<=`",
    "ABOVE": "`>`, `>=`",
    "COLON": "`:`",
    "COMMA": "`,`",
    "LPAR": "`(`",
    "RPAR": "`)`",
} | {keyword.upper(): f"`{keyword}`" for keyword in sorted(KEYWORDS)}
_VALUES = {"STRING", "NUMBER", "DATE", "TRUE", "FALSE"}

# How each statement reads, by the keyword that opens it.
_SHAPES = {
    "": "A rule file starts with `rulegen 1`. Is this one?",
    "RULEGEN": "`rulegen 1` is followed by declarations, as in `target species: text`.",
    "TARGET": "A declaration reads: target species: text",
    "COLUMN": "A declaration reads: column age: number",
    "MEASURED": "`rulegen measure` writes this line. Delete it, and measure again.",
    "RULE": 'A rule reads: rule NAME if age > 30 and colour in ("red", "blue") then LABEL',
    "DEFAULT": 'The default comes last, and reads: default "no"',
}


def explain(token: Token, expected: set[str], before: Sequence[Token], keyword: str) -> Diagnostic:
    """`before` ends with the tokens that the parser took last; `keyword` opened their statement."""
    earlier, previous = ["", "", *(taken.type for taken in before)][-2:]
    if before and (found := _known(ONE_TOKEN_BACK, before[-1], expected, earlier)):
        return found
    if found := _known(AT_THE_TOKEN, token, expected, previous):
        return found
    keywords = sorted(word.lower() for word in expected if word.lower() in KEYWORDS)
    advice = RANGE_HELP if expected == {"BELOW"} else _SHAPES[keyword]
    if token.type == "NAME" and (meant := nearest(brief(token.text), keywords)):
        advice = f"Did you mean `{meant}`?"
    shown = "the end of the file" if token.type == END else repr(brief(token.text))
    message = f"expected {_listed(expected, keyword)}, but found {shown}"
    return Diagnostic("syntax", message, token, advice)


def _known(
    mistakes: Sequence[Mistake], start: Token, expected: set[str], previous: str
) -> Diagnostic | None:
    text = start.source.text[start.start : start.start + _REACH]
    for mistake in mistakes if start.type != END else ():
        if mistake.after and previous not in mistake.after.split():
            continue
        if mistake.expected and mistake.expected not in expected:
            continue
        if match := re.match(mistake.pattern, text, re.IGNORECASE):
            parts = [brief(part or "") for part in (match[0], *match.groups())]
            span = Span(start.source, start.start, start.start + match.end())
            return Diagnostic("syntax", mistake.message, span, mistake.help.format(*parts))
    return None


def _listed(expected: set[str], keyword: str) -> str:
    phrases = []
    if expected >= _VALUES:
        phrases.append("a condition" if "NAME" in expected else "a value")
        expected = expected - {*_VALUES, "NAME", "LPAR"}
    if expected >= STARTERS:
        likely = {"": {"RULEGEN"}, "RULEGEN": {"TARGET"}, "RULE": {"RULE", "DEFAULT"}}
        expected = expected - STARTERS | likely.get(keyword, {"COLUMN", "RULE", "DEFAULT"})
    phrases += [words for terminal, words in _WORDS.items() if terminal in expected]
    return " or ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
