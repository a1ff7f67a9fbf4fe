"""A table's column as the Python values that rules name."""

from datetime import date, timedelta
from typing import Any

import numpy as np

from rulegen.data.table import CodedColumn, TableColumn, day_number


def plain_values(column: TableColumn) -> list[Any]:
    """Missing is None. A day beyond the calendar, as Arrow can hold, becomes its nearer end."""
    if isinstance(column, CodedColumn):
        return list(np.array([*column.levels, None], object)[column.codes])
    if column.type == "number":
        return [None if number != number else number for number in column.values.tolist()]
    first, last = day_number(date.min), day_number(date.max)
    days = (column.values.clip(first, last) - first).tolist()
    return [None if count != count else date.min + timedelta(count) for count in days]
