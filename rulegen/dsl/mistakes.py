"""Saying what went wrong at a token that the grammar does not allow."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from rulegen.dsl.diagnostics import Diagnostic, Span, brief
from rulegen.dsl.grammar import END
from rulegen.dsl.statements import Token
from rulegen.errors import nearest
from rulegen.rules.printing import KEYWORDS


class _Mistake(NamedTuple):
    """Something that people type. In the help, {0} is the text matched, and {1} its group."""

    pattern: str  # matched at the token, in any letter case
    message: str
    help: str
    expected: str = ""  # a terminal that the parser was ready for
    after: str = ""  # the terminal before


_TWO_RULES = (
    "Write two rules with the same label. For values of one column use `in (...)`, "
    "and for missing values `(age > 30 or missing)`."
)
_NEGATE = "Turn the comparison round, with !=, not in, <= or >=."
_NULL = r"(?:null|none|nan|nil|n/a|na|nat|missing|empty|blank)\b"
_IS_MISSING = "Write `is missing` or `is not missing` after the column."
_BACKTICKS = "Put the name in backticks: `{1}`"
_QUOTES = 'Write "{1}".'
_RANGE = "Write `30 < age <= 60`, lower bound first, or one comparison such as `age > 30`."
_CURLY = "\u2018-\u201f\xab\xbb"

# The first that fits is shown. tests/dsl/test_mistakes.py has a sample of each.
_MISTAKES = (
    _Mistake(r"(?:<{7}|={7}|>{7}|\|{7}).*", "a merge conflict is unresolved", "Keep one version."),
    _Mistake(r"//|/\*|--", "comments start with #", "Write # in place of {0}."),
    _Mistake(r"===?", "equality is written =", "Write = in place of {0}."),
    _Mistake("<>|!==|~=|\u2260", "inequality is written !=", "Write != in place of {0}."),
    _Mistake("=<|\u2264", "at most is written <=", "Write <= in place of {0}.", "BELOW"),
    _Mistake("=>|\u2265", "at least is written >=", "Write >= in place of {0}.", "ABOVE"),
    _Mistake("[-=]>|\u2192|:", "the label follows `then`", "Write then in place of {0}.", "THEN"),
    _Mistake(r"&&?|,", "conditions are joined by `and`", "Write and in place of {0}.", "THEN"),
    _Mistake(
        rf"or\s+{_NULL}",
        "`or missing` stands in parentheses with its comparison",
        "Write it as in `(age > 30 or missing)`.",
        "THEN",
    ),
    _Mistake(r"or\b|\|\|?", "a rule has no `or`", _TWO_RULES, "THEN"),
    _Mistake(_NULL, "a missing value is called `missing`", "Write missing.", "MISSING"),
    _Mistake(r"\S+", "only `missing` can follow `or`", _TWO_RULES, after="OR"),
    _Mistake(_NULL, "a missing value equals nothing", _IS_MISSING, after="EQUALITY"),
    _Mistake(
        _NULL,
        "a set cannot hold the missing value",
        'Write it as in `(colour in ("red", "blue") or missing)`. If it is text, quote it.',
        "STRING",
        "COMMA",
    ),
    _Mistake(r"\S+", "`is` only tests for missing values", "Compare with = or !=.", after="IS"),
    _Mistake(r"not\b(?!\s*[=<>:])|!(?!=)", "a rule has no `not`", _NEGATE, "LPAR"),
    _Mistake(r"between\b", "there is no `between`", _RANGE, "BELOW"),
    _Mistake(
        r"(?:like|contains|matches|startswith)\b",
        "text is matched whole",
        'List the values, as in `colour in ("red", "dark red")`.',
        "IN",
    ),
    _Mistake(
        r"(?:else|otherwise)\b", "the last rule is the `default`", "Write default.", "DEFAULT"
    ),
    _Mistake(r"(?:when|where)\b", "conditions follow `if`", "Write if in place of {0}.", "IF"),
    _Mistake(r"if\b", "a rule starts with its name", "Write `rule NAME` before `if`.", "RULE"),
    _Mistake(r"if\b", "this rule has no name", "Write `rule NAME` before `if`.", after="RULE"),
    _Mistake(r";", "statements need no semicolon", "Remove it."),
    _Mistake(r"[\[{]", "a set stands in round brackets", "Write in (...).", after="IN"),
    _Mistake(r"\)", "this set is empty", "Give it at least one value.", after="LPAR"),
    _Mistake(
        r"\)|and\b",
        "parentheses only go round a comparison with `or missing`",
        "Remove them.",
        "OR",
    ),
    _Mistake(
        rf"[\"'\[{_CURLY}]([^\"'\]\n{_CURLY}]*)[\"'\]{_CURLY}]",
        "a name is not quoted like text",
        _BACKTICKS,
        "NAME",
    ),
    _Mistake(r"'([^'\n]*)'", "text stands in double quotes", _QUOTES),
    _Mistake(
        rf"[\"{_CURLY}]([^\"\n{_CURLY}]*)[{_CURLY}]|[{_CURLY}][^\"\n]*\"",
        "these quotes are curly, as a word processor makes them",
        'Use straight double quotes: "..."',
    ),
    _Mistake(r'"(?:[^"\\\n]|\\.)*+\\?$', "this text is not closed", 'End it with " on this line.'),
    _Mistake(r"`[^`\n]*+$", "this name is not closed", "End it with a backtick."),
    _Mistake(
        r"[-+]?[0-9.]+(?:,[0-9.]+)+",
        "a number has no comma",
        "Write 1.5 for a decimal and 1234 for a thousand. In a set, put a space after each comma.",
    ),
    _Mistake(
        r"\d{4}-\d\d-\d\dT\S*|\d\d?:\d\d\S*", "dates are whole days", "Leave out the time of day."
    ),
    _Mistake(
        r"\d+[-/.]\d+[-/.]\d+",
        "a date is written year-month-day",
        "Write it as in 2024-01-31. If it is text, put it in double quotes.",
        "DATE",
    ),
    _Mistake(
        r"[-+]?inf(?:inity)?\b",
        "numbers in rules are finite",
        "Leave the bound out, or write `is not missing`.",
        "DATE",
    ),
    _Mistake(
        "[$\u20ac\xa3\u2212]\\d[\\d.,]*|[-+]?[\\d.]+(?:%|_\\d+)",
        "a number is only digits, a point and a plain sign",
        "Write it as the data holds it, as in -1500.5. If it is text, put it in double quotes.",
        "DATE",
    ),
)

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
_STATEMENTS = {"RULEGEN", "TARGET", "COLUMN", "MEASURED", "RULE", "DEFAULT"}
_SHAPE = 'A rule reads: rule NAME if COLUMN > 1 and COLUMN = "text" then LABEL'
_REACH = 2000  # characters that a pattern may look at


def explain(token: Token, expected: Collection[str], before: Sequence[Token]) -> Diagnostic:
    """`before` holds the last few tokens that the parser took."""
    previous = before[-1] if before else Token(token.source, token.start, token.start, "")
    return (
        _open_backtick(before)
        or _known_mistake(token, expected, previous)
        or _needs_backticks(token, expected, before)
        or _needs_quotes(token, expected, previous)
        or _unexpected(token, expected, previous)
    )


def _match(pattern: str, token: Span) -> re.Match[str] | None:
    compiled = re.compile(pattern, re.IGNORECASE | re.MULTILINE)
    return compiled.match(token.source.text, token.start, token.start + _REACH)


def _at(match: re.Match[str], token: Span, message: str, advice: str) -> Diagnostic:
    advice = advice.format(*(brief(part or "") for part in (match[0], *match.groups())))
    return Diagnostic("syntax", message, Span(token.source, *match.span()), advice)


def _open_backtick(before: Sequence[Token]) -> Diagnostic | None:
    """A name that lacks its closing backtick runs on to the next name's opening one."""
    if before and before[-1].type == "QUOTED_NAME" and "\n" in before[-1].text:
        return Diagnostic(
            "syntax", "this name is not closed", before[-1], "End it with a backtick."
        )
    return None


def _known_mistake(token: Token, expected: Collection[str], previous: Token) -> Diagnostic | None:
    for mistake in _MISTAKES if token.type != END else ():
        fits = mistake.after in ("", previous.type) and mistake.expected in ("", *expected)
        if fits and (match := _match(mistake.pattern, token)):
            return _at(match, token, mistake.message, mistake.help)
    return None


def _needs_backticks(
    token: Token, expected: Collection[str], before: Sequence[Token]
) -> Diagnostic | None:
    name = r"(\w[-\w./ ]*?)(?= *(?:[:=<>]|!=| (?:i[fns]|not)\b|$))"
    previous = before[-1] if before else token
    opens_name = len(before) > 1 and before[-2].type in ("RULE", "COLUMN", "TARGET", "IF", "AND")
    if token.type == "STRING" and previous.type == "LPAR":
        return None
    if previous.type == "STRING" and opens_name and token.type != "BELOW":
        match = _match(r'"(.*?)"', previous)
        return match and _at(match, token, "a name is not quoted like text", _BACKTICKS)
    if previous.type in ("NAME", "NUMBER") and opens_name:
        match = _match(name, previous)
        if match and match.end() > token.start and token.text.lower() not in ("if", "then", "and"):
            kind_follows = before[-2].type in ("COLUMN", "TARGET") and not _match(".*:", token)
            if not kind_follows:
                return _at(match, token, "this name is not one plain word", _BACKTICKS)
    if "QUOTED_NAME" in expected and token.text.lower() in KEYWORDS:
        follows = r"\s*if\b" if previous.type == "RULE" else r"\s*(?:[:=<>]|!=|(?:in|is|not)\b)"
        match = _match(rf"(\w+)\b(?={follows})", token)
        return match and _at(match, token, f"`{token.text}` is a keyword", _BACKTICKS)
    if "QUOTED_NAME" in expected and (match := _match(r"(?=\d)" + name, token)):
        return _at(match, token, "a plain name cannot start with a digit", _BACKTICKS)
    return None


def _needs_quotes(token: Token, expected: Collection[str], previous: Token) -> Diagnostic | None:
    if "DATE" not in expected or "NAME" in expected or token.type == END:
        return None
    if previous.type in ("THEN", "DEFAULT") and (match := _match(r"\S+\s*=\s*(?=\S)", token)):
        return _at(match, token, "only the label follows", "Remove {0}")
    if token.type == "NAME" and previous.type in ("BELOW", "ABOVE"):
        advice = (
            "Give a number or a date. To compare two columns, add their difference as a column."
        )
        return Diagnostic("syntax", "a column is compared with a fixed value", token, advice)
    if token.type in {*_STATEMENTS, "AND", "THEN", "SUPPORT"}:
        return None
    match = _match(r"([^\s,()#]+(?: (?!(?:and|then|or|support|default|rule)\b)[^\s,()#]+)*)", token)
    return match and _at(match, token, "text stands in double quotes", _QUOTES)


def _unexpected(token: Token, expected: Collection[str], previous: Token) -> Diagnostic:
    wanted = set(expected)
    if previous.type in {*_VALUES, "RPAR", "MISSING"} and "THEN" in wanted:
        wanted = {"AND", "THEN"}  # LALR states are shared, so they list more than can follow here
    phrases = []
    if "DATE" in wanted:
        phrases.append("a condition" if "NAME" in wanted else "a value")
        wanted -= {*_VALUES, "NAME", "LPAR"}
    if "RULE" in wanted:
        wanted -= {"RULEGEN", "TARGET", "MEASURED"} if previous.type else _STATEMENTS - {"RULEGEN"}
    phrases += [words for terminal, words in _WORDS.items() if terminal in wanted]
    listed = " or ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
    found = "the end of the file" if token.type == END else repr(brief(token.text))
    advice = _SHAPE
    if not previous.type:
        advice = "A rule file starts with `rulegen 1`. Is this one?"
    elif meant := nearest(
        brief(token.text), (w.lower() for w in expected if w.lower() in KEYWORDS)
    ):
        advice = f"Did you mean `{meant}`?"
    elif {"BELOW"} == wanted:
        advice = _RANGE
    elif "COLON" in wanted or previous.type in ("COLON", "COLUMN", "TARGET"):
        advice = "A declaration reads: column age: number"
    return Diagnostic("syntax", f"expected {listed}, but found {found}", token, advice)
