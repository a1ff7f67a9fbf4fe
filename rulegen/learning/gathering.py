"""Bringing in the rows to learn from: whole, sampled or streamed."""

import os
from itertools import accumulate
from typing import Any

from rulegen.data.source import Source
from rulegen.data.training import wanted_columns
from rulegen.engines.locations import is_url
from rulegen.engines.opening import is_spark_frame
from rulegen.engines.sampling import draw_sample
from rulegen.errors import RulegenError
from rulegen.learning.material import Material, material_of, prepared_from
from rulegen.learning.options import Options, check_number, listed

ROW_BUDGET = 1_000_000
MOST_CELLS_HELD = 32_000_000  # as 8-byte values; more are streamed into their 1-byte bins


def row_budget(sample: int | str | None, data: Any) -> int | None:
    """Return the most rows to learn from. A table that is in memory already is used whole."""
    if sample is None:
        return ROW_BUDGET if _is_stored(data) else None
    if isinstance(sample, str):
        if sample.strip().lower() == "all":
            return None
        try:
            sample = int(sample.replace(",", "_"))
        except ValueError:
            raise RulegenError(
                f"--sample must be a number of rows or all, not {sample!r}."
            ) from None
    check_number("--sample", sample, 1)
    return sample


def gather(
    data: Any, source: Source, target: str, options: Options, budget: int | None
) -> Material:
    """Read `source`, which was opened from `data`."""
    types, ignore = options.declared_types, listed(options.ignore)
    wanted = wanted_columns(source, target, types=types, ignore=ignore, weight=options.weight)
    target = source.resolve([str(target)])[str(target)]
    if _may_be_large(data) and _needs_streaming(source, target, len(wanted), budget):
        from rulegen.learning.streaming import stream

        return stream(source, wanted, target, options)
    table, weights, total = draw_sample(source, target, wanted, budget, options.seed)
    prepared = prepared_from(table, target, options)
    return material_of(prepared, options, is_sample=total > table.rows, stands_for=weights)


def _is_stored(data: Any) -> bool:
    return isinstance(data, str | os.PathLike) or is_spark_frame(data)


def _may_be_large(data: Any) -> bool:
    if isinstance(data, str | os.PathLike) and not is_url(data) and os.path.isfile(data):
        return os.path.getsize(data) > MOST_CELLS_HELD
    return _is_stored(data)


def _needs_streaming(source: Source, target: str, columns: int, budget: int | None) -> bool:
    """Tell whether the rows are too many to hold, yet within the budget."""
    most = MOST_CELLS_HELD // columns
    if budget is not None and budget <= most:
        return False
    rows = 0
    for rows in accumulate(map(len, source.cells([target]))):
        if rows > (budget or most):
            return budget is None
    return rows > most
