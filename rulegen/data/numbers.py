"""Numbers as people write them."""

import re
from math import nan

from rulegen.rules.values import NUMBER_PATTERN

CONVENTIONS = ("point", "comma")

_PLAIN = re.compile(NUMBER_PATTERN, re.IGNORECASE)
_SIGNS = "$€£¥₹"
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[+-]?)(?:[{_SIGNS}]\s?(?P<late_sign>-?))?"
    r"(?P<digits>[0-9.,](?:[0-9.,'\u2019]|\s(?=[0-9]))*)(?P<exponent>[eE][+-]?[0-9]+)?"
    rf"\s?(?P<unit>[%{_SIGNS}]?)(?(open)\))"
)
_NOT_DIGITS = re.compile("[^0-9]")


def _digits_pattern(decimal_mark: str, thousands_mark: str) -> re.Pattern[str]:
    # Groups of three, or of two before the last, as in India.
    mark = rf"[{thousands_mark}'\u2019\s]"
    grouped = rf"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    return re.compile(rf"(?=.*[0-9])([0-9]*|{grouped})(?:[{decimal_mark}]([0-9]*))?")


_DIGITS = (_digits_pattern(".", ","), _digits_pattern(",", "."))


def read_number(cell: str) -> tuple[float, ...] | None:
    """Return the cell's value by each convention, NaN where it has none; None if by none."""
    parts = _DRESSED.fullmatch(cell.replace("\u2212", "-"))
    if parts is None:
        return (float(cell),) * 2 if _PLAIN.fullmatch(cell) else None
    signs = (parts["open"] and "-") or "", parts["sign"], parts["late_sign"] or ""
    percent = parts["unit"] == "%"
    if len("".join(signs)) > 1 or (percent and parts["exponent"]):
        return None
    exponent = "e-2" if percent else parts["exponent"] or ""
    point, comma = matches = [pattern.fullmatch(parts["digits"]) for pattern in _DIGITS]
    if not (point or comma):
        return None
    return tuple(
        float(f"{''.join(signs)}{_NOT_DIGITS.sub('', match[1])}.{match[2] or ''}{exponent}")
        if match
        else nan
        for match in matches
    )


def unit_of(cell: str) -> str:
    """Return the currency or percent sign of a number, if it has one."""
    return next((sign for sign in _SIGNS + "%" if sign in cell), "")
