"""Bringing in the rows to learn from: whole, sampled or streamed."""

import os
from contextlib import ExitStack
from typing import Any

from rulegen.data.delimited import DelimitedFile
from rulegen.data.source import Source
from rulegen.data.training import wanted_columns
from rulegen.engines.class_draws import count_classes
from rulegen.engines.engine_source import EngineSource
from rulegen.engines.opening import is_spark_frame
from rulegen.engines.sampling import draw_sample
from rulegen.errors import RulegenError
from rulegen.learning.material import Material, material_of, prepared_from
from rulegen.learning.options import Options, check_number, listed
from rulegen.progress import stage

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
    if isinstance(source, EngineSource):
        wanted = source.with_schema(wanted)
    if _is_small(source) or (budget is None and not _is_stored(data)):
        table = source.read(wanted)
        if budget is None or table.rows <= budget:
            return material_of(prepared_from(table, target, options), options)

    with stage(f"Counting the classes in {source.name}"):
        classes = count_classes(source, target)
    rows, is_sample, weights, binned = classes.total(), False, None, None
    with ExitStack() as stack:
        if budget is not None and rows > budget:
            drawing = draw_sample(source, wanted, target, classes, budget, options.seed)
            source = sample = stack.enter_context(drawing)
            rows, is_sample, weights = sample.rows, True, sample.weights
        if rows * len(wanted) <= MOST_CELLS_HELD:
            prepared = prepared_from(source.read(wanted), target, options)
        else:
            from rulegen.learning.streaming import stream

            classes = count_classes(source, target) if is_sample else classes
            prepared, binned = stream(source, wanted, target, classes, options)
    return material_of(prepared, options, binned=binned, is_sample=is_sample, stands_for=weights)


def _is_stored(data: Any) -> bool:
    return isinstance(data, str | os.PathLike) or is_spark_frame(data)


def _is_small(source: Source) -> bool:
    """Tell whether it is quicker to read all the cells than to count the rows first."""
    return isinstance(source, DelimitedFile) and os.path.getsize(source.path) <= MOST_CELLS_HELD
