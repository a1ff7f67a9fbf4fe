"""What makes a value, a type or a count valid, in either format."""

import math
from datetime import date
from typing import cast, get_args

from rulegen.dsl.diagnostics import Span, brief, problem
from rulegen.rules.model import FORMAT_VERSION, ColumnType, Counts, Label, Value, number_label
from rulegen.rules.values import PADDING

_TYPES = get_args(ColumnType)
_TYPE_ELSEWHERE = {
    "text": "str string varchar char category categorical nominal object",
    "number": "int integer float double real numeric decimal num int64 float64",
    "date": "datetime timestamp",
    "boolean": "bool logical",
}


def require_version(version: object, span: Span) -> None:
    if version != FORMAT_VERSION or version is True:
        raise problem(
            "unknown-version",
            f"this rulegen reads format {FORMAT_VERSION}, and the file says {brief(span.text)}",
            span,
            "If a later rulegen wrote the file, upgrade.",
        )


def column_type(word: str, span: Span) -> ColumnType:
    if word.lower() in _TYPES:
        return cast(ColumnType, word.lower())
    meant = [name for name, others in _TYPE_ELSEWHERE.items() if word.lower() in others.split()]
    advice = f"Write {meant[0]}." if meant else "The types are text, number, date and boolean."
    raise problem("wrong-type", f"there is no type {brief(word)!r}", span, advice)


def finite(number: float, span: Span) -> float:
    if not math.isfinite(number):
        raise problem(
            "bad-value",
            f"{brief(span.text)} is not a finite 64-bit number",
            span,
            "Numbers in rules lie between -1.79e308 and 1.79e308.",
        )
    return number + 0.0  # -0 is 0


def calendar_day(text: str, span: Span) -> date:
    try:
        if (day := date.fromisoformat(text)).isoformat() == text:
            return day
    except ValueError:
        pass
    raise problem(
        "bad-value",
        f"{brief(span.text)} is not a day of the calendar",
        span,
        "Write year, month and day, as in 2024-01-31.",
    )


def whole_text(text: str, span: Span) -> str:
    """Refuse half a surrogate pair, which JSON can spell and no file can hold."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise problem(
            "bad-value",
            "this text holds half of a surrogate pair",
            span,
            "Type the character itself, or give both halves.",
        ) from None
    return text


def compared(value: Value) -> Value:
    """Text is compared without the spaces around it, in the rule as in the data."""
    return value.strip(PADDING) if isinstance(value, str) else value


def label(value: Value) -> Label:
    # A date stays as it is, for the check of types to refuse.
    return number_label(value) if isinstance(value, float) else cast(Label, value)


def counts(support: float, right: float | None, span: Span) -> Counts:
    if right is None and support:
        message = "this support has no confidence to go with it"
    elif not all(0 <= n <= 2**53 and n.is_integer() for n in (support, right or 0.0)):
        message = "rows are counted in whole numbers"
    elif right and right > support:
        message = "a rule cannot get more rows right than it decides"
    else:
        return Counts(int(support), int(right or 0))
    raise problem(
        "bad-value", message, span, "Delete these figures, then run `rulegen measure RULES DATA`."
    )
