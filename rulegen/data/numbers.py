"""Numbers as people write them."""

import re
from math import nan

from rulegen.rules.values import NUMBER_PATTERN

CONVENTIONS = ("point", "comma")

CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹]|USD|EUR|GBP|CHF"

is_plain_number = re.compile(NUMBER_PATTERN, re.IGNORECASE).fullmatch
# A minus may come last, as in accounts, but not after one or two digits, as in the grade 2-.
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[+-]?)(?:(?:{CURRENCY})\s?(?P<late_sign>-?))?"
    r"(?P<digits>[0-9.,](?:[0-9.,'\u2019]|\s(?=[0-9]))*)(?P<exponent>[eE][+-]?[0-9]+)?"
    rf"(?P<last_sign>(?<=[0-9.,]{{3}})-)?\s?(?P<unit>%|{CURRENCY}|)(?(open)\))"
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
    parts = _DRESSED.fullmatch(cell.replace("\u2212", "-").replace("\u2013", "-"))
    if parts is None:
        return (float(cell),) * 2 if is_plain_number(cell) else None
    signs = parts["open"] and "-", *parts.group("sign", "late_sign", "last_sign")
    sign = "".join(filter(None, signs))
    percent = parts["unit"] == "%"
    if len(sign) > 1 or (percent and parts["exponent"]):
        return None
    exponent = "e-2" if percent else parts["exponent"] or ""
    point, comma = matches = [pattern.fullmatch(parts["digits"]) for pattern in _DIGITS]
    if not (point or comma):
        return None
    return tuple(
        float(f"{sign}{_NOT_DIGITS.sub('', match[1])}.{match[2] or ''}{exponent}") if match else nan
        for match in matches
    )
