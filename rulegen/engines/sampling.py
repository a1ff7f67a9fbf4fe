"""The rows to learn from: all of them, or a seeded sample that keeps rare classes whole."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import sqrt
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulegen.data.arrays import from_numpy
from rulegen.data.delimited import DelimitedFile
from rulegen.data.notes import counted
from rulegen.data.source import Source, Types
from rulegen.data.table import CodedColumn, Table
from rulegen.engines.drawing import CLASS, count_classes, draw, text_codes
from rulegen.engines.embedded import LARGE_BYTES
from rulegen.engines.engine_source import EngineSource
from rulegen.progress import stage


class Sample(NamedTuple):
    table: Table
    weights: NDArray[np.float64] | None  # for each row, with a mean of 1; None if all alike
    total_rows: int  # in the source; more than `table.rows` just when it was sampled


def draw_sample(
    source: Source, target: str, types: Types, budget: int | None, seed: int = 0
) -> Sample:
    """Read the columns `types` of at most `budget` rows. A sample has no missing target."""
    is_small = isinstance(source, DelimitedFile) and os.path.getsize(source.path) < LARGE_BYTES
    if budget is None or is_small:
        table = source.read(types)
        if budget is None or table.rows <= budget:
            return Sample(table, None, table.rows)
    actual = source.resolve(types)
    own_target = source.resolve([target])[target]
    target = next(name for name in types if actual[name] == own_target)
    with stage(f"Counting the classes in {source.name}"):
        classes = count_classes(source, own_target)
    total = sum(classes.values())
    sizes = {label: rows for label, rows in classes.items() if label is not None}
    if total <= budget:
        return Sample(source.read(types), None, total)

    quotas, is_proportional = share_out(sizes, budget)
    # Drawing a few too many lets each class be cut to exactly its quota.
    rates = {c: min((quota + 6 * sqrt(quota) + 20) / sizes[c], 1.0) for c, quota in quotas.items()}
    names = list(actual.values())
    with stage(f"Sampling {source.name}"):
        drawn = _Held(source, list(draw(source, names, own_target, rates, seed)), [*names, CLASS])
    weights = _cut(drawn, sizes, quotas, seed)
    table = drawn.read(source.with_schema(types) if isinstance(source, EngineSource) else types)

    column = table.columns[target]  # a mark such as NA is missing only now that types are known
    labelled = column.codes >= 0 if isinstance(column, CodedColumn) else ~np.isnan(column.values)
    if skipped := classes.get(None, 0) + round(weights[~labelled].sum()):
        drawn.note(f"Skipped {counted(skipped, 'row')} with a missing target.")
    if not labelled.all():
        table, weights = table.take(np.flatnonzero(labelled)), weights[labelled]
    for note in drawn.notes:
        source.note(note)
    table = replace(table, source=source.name, notes=tuple(source.notes))
    return Sample(table, None if is_proportional else weights / weights.mean(), total)


def share_out(sizes: Mapping[str, int], budget: int) -> tuple[dict[str, int], bool]:
    """Return the rows to take of each class, and whether that is in proportion to their sizes.

    Half the budget, split evenly, is the least that each class gets, if it has that many rows.
    """
    rows = sum(sizes.values())
    if rows <= budget:
        return dict(sizes), True
    least = max(budget // (2 * len(sizes)), 1)
    quotas, is_proportional = {}, True
    for label in sorted(sizes, key=lambda label: (sizes[label], label)):
        share = min(sizes[label] * budget // rows, sizes[label])
        quotas[label] = max(share, min(least, sizes[label]))
        is_proportional &= quotas[label] == share
        budget, rows = budget - quotas[label], rows - sizes[label]
    return quotas, is_proportional


class _Held(Source):
    """Cells drawn from another source, to be typed as its own would be."""

    def __init__(self, origin: Source, batches: list[pa.RecordBatch], names: list[str]) -> None:
        super().__init__(origin.name, names, origin.reading)
        self.may_group_with_points = origin.may_group_with_points
        self._batches = batches

    def cells(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        return (batch.select(names) for batch in self._batches)

    def place(self, row: int) -> str:
        return f"row {row + 1} of the sample"

    def keep(self, kept: NDArray[np.bool_]) -> None:
        start = 0
        for index, batch in enumerate(self._batches):
            self._batches[index] = batch.filter(from_numpy(kept[start : start + len(batch)]))
            start += len(batch)


def _cut(
    drawn: _Held, sizes: Mapping[str, int], quotas: Mapping[str, int], seed: int
) -> NDArray[np.float64]:
    """Cut each class down to its quota. Return how many rows each remaining one stands for."""
    codes, labels = text_codes(drawn.read({CLASS: "text"}), CLASS)
    rng = np.random.default_rng(abs(seed))
    weights = np.zeros(len(codes))
    for code, label in enumerate(labels):
        if label is not None and label in quotas:
            rows = rng.permutation(np.flatnonzero(codes == code))[: quotas[label]]
            weights[rows] = sizes[label] / max(len(rows), 1)
    drawn.keep(weights > 0)
    return weights[weights > 0]
