"""Typed tables made straight from rows, with no reader involved."""

from datetime import date

import numpy as np

from rulegen.data.table import CodedColumn, OrderedColumn, Table


def _number(value):
    if isinstance(value, date):
        return (value - date(1970, 1, 1)).days
    return np.nan if value is None else value


def _column(column, values):
    if column.type in ("number", "date"):
        return OrderedColumn(column.name, column.type, np.array(list(map(_number, values)), float))
    levels = tuple(sorted(set(values) - {None}))
    codes = {None: -1} | {level: code for code, level in enumerate(levels)}
    return CodedColumn(
        column.name, column.type, np.array([codes[v] for v in values], np.int16), levels
    )


def table_of(columns, rows):
    typed = {c.name: _column(c, [row[c.name] for row in rows]) for c in columns}
    return Table("rows", typed, len(rows))
