"""Dates as people write them."""

import re
from datetime import date
from functools import lru_cache
from math import isnan, nan

from rulegen.data.table import day_number
from rulegen.rules.values import DATE_PATTERN

CONVENTIONS = ("dmy", "mdy", "ymd")
FIRST_SHORT_YEAR = 1950  # a year of two digits is this one or among the 99 after it

_MINUTES_A_DAY = 24 * 60
_MONTH_NAMES = "january february march april may june july august september october november"
_MONTHS = {
    spelling: number
    for number, name in enumerate([*_MONTH_NAMES.split(), "december"], 1)
    for spelling in (name, name[:3])
} | {"sept": 9}

PLAIN_DATE = re.compile(DATE_PATTERN, re.IGNORECASE)
_PART = r"([0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DAY_AND_TIME = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    rf"{_PART}([-/]|\.? |\.|, ){_PART}([-/]|\.? |\.|, ){_PART}"
    r"(?:(?:t|,? +| at )([01]?[0-9]|2[0-3]):([0-5][0-9])(?::[0-5][0-9](?:[.,][0-9]+)?)?"
    r"\s?([ap]m)? ?(?:z|utc|gmt)?(?:([+-])([01][0-9]|2[0-3])(?::?([0-5][0-9]))?)?)?"
)


def read_date(cell: str, year_first: bool = False) -> tuple[float, ...] | None:
    """Return days since 1970 by each convention, NaN where it has none; None if by none.

    A year of two digits can come first only between hyphens, unless `year_first` says it does.
    """
    parts = _DAY_AND_TIME.fullmatch(cell.lower())
    if parts is None:
        return None
    first, gap, second, next_gap, third, hour, minute, half, sign, hours, minutes = parts.groups()
    if gap != next_gap and (first + second).isdigit():
        return None
    days = _days(first, second, third, gap, year_first)
    if days is None or sign is None:
        return days
    clock = (int(hour) % 12 + 12 * (half == "pm") if half else int(hour)) * 60 + int(minute)
    zone = (int(hours) * 60 + int(minutes or 0)) * (1 if sign == "+" else -1)
    return tuple(day + (clock - zone) // _MINUTES_A_DAY for day in days)


def has_short_year(cell: str) -> bool:
    return re.search("[0-9]{4}", cell.partition(":")[0]) is None


@lru_cache(maxsize=2**16)
def _days(
    first: str, second: str, third: str, gap: str, year_first: bool
) -> tuple[float, ...] | None:
    if first.isalpha():
        days = (_day(third, first, second),) * 3
    elif len(first) == 4:
        days = (_day(first, second, third),) * 3
    elif second.isalpha():
        days = (_day(third, second, first),) * 3
        days = (*days[:2], _day(first, second, third)) if year_first and len(third) < 4 else days
    elif gap == " " or (gap == "." and len(first + second + third) < 6):
        return None  # more like a telephone or version number
    else:
        by_year = _day(first, second, third) if year_first or gap == "-" else nan
        days = (_day(third, second, first), _day(third, first, second), by_year)
    return None if all(map(isnan, days)) else days


def _day(year: str, month: str, day: str) -> float:
    if len(year) not in (2, 4) or len(day) > 2 or (month.isdigit() and len(month) > 2):
        return nan
    try:
        number = int(year)
        if len(year) == 2:
            number = FIRST_SHORT_YEAR + (number - FIRST_SHORT_YEAR) % 100
        return day_number(date(number, _MONTHS.get(month) or int(month), int(day)))
    except ValueError:
        return nan
