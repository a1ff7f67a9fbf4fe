"""A seeded sample that keeps rare classes whole."""

import pickle
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import sqrt
from tempfile import TemporaryFile
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulegen.data.arrays import from_numpy
from rulegen.data.notes import counted, shown
from rulegen.data.source import Source, Types
from rulegen.data.table import CodedColumn, TableColumn
from rulegen.engines.class_draws import CLASS, draw, text_codes
from rulegen.errors import RulegenError
from rulegen.progress import stage


class Sample(Source):
    """Rows drawn from another source. They wait on disk, so that they too can be streamed."""

    weights: NDArray[np.float64] | None = None  # for each row, with a mean of 1; None if all alike

    def __init__(
        self, origin: Source, names: list[str], batches: Iterable[pa.RecordBatch], spool: IO[bytes]
    ) -> None:
        super().__init__(origin.name, names, origin.reading)
        self.may_group_with_points = origin.may_group_with_points
        self._spool = spool
        self._parts: list[tuple[int, NDArray[np.bool_]]] = []  # where each is, and its rows in use
        for batch in batches:
            self._parts.append((spool.tell(), np.ones(len(batch), np.bool_)))
            pickle.dump(batch, spool, pickle.HIGHEST_PROTOCOL)
        self.notes += origin.notes

    @property
    def rows(self) -> int:
        return sum(int(np.count_nonzero(in_use)) for _, in_use in self._parts)

    def cells(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for place, in_use in self._parts:
            self._spool.seek(place)
            yield pickle.load(self._spool).select(names).filter(from_numpy(in_use))

    def place(self, row: int) -> str:
        return f"row {row + 1} of the sample"

    def keep_only(self, kept: NDArray[np.bool_]) -> None:
        for _, in_use in self._parts:
            rows = np.flatnonzero(in_use)
            in_use[rows], kept = kept[: len(rows)], kept[len(rows) :]


@contextmanager
def draw_sample(
    source: Source, types: Types, target: str, classes: Counter[str | None], budget: int, seed: int
) -> Iterator[Sample]:
    """Draw at most `budget` rows that have a label. Columns go by the source's own names.

    `classes` comes from `count_classes`.
    """
    sizes = {label: rows for label, rows in classes.items() if label is not None}
    quotas, is_proportional = share_out(sizes, budget)
    # Drawing a few too many lets each class be cut to exactly its quota.
    rates = {c: min((quota + 6 * sqrt(quota) + 20) / sizes[c], 1.0) for c, quota in quotas.items()}
    with TemporaryFile() as spool:
        with stage(f"Sampling {source.name}"):
            batches = draw(source, list(types), target, rates, seed)
            sample = Sample(source, [*types, CLASS], batches, spool)
        labels = sample.read({CLASS: "text", target: types[target]})
        weights = _stands_for(*text_codes(labels, CLASS), sizes, quotas, seed)
        labelled = is_present(labels.columns[target])  # only its type tells if NA is missing
        if skipped := classes[None] + round(weights[~labelled].sum()):
            sample.note(f"Skipped {counted(skipped, 'row')} with a missing target.")
        kept = labelled & (weights > 0)
        if not kept.any():
            raise RulegenError(f"{source.name}: the target {shown(target)} is always missing.")
        sample.keep_only(kept)
        sample.weights = None if is_proportional else weights[kept] / weights[kept].mean()
        yield sample


def is_present(column: TableColumn) -> NDArray[np.bool_]:
    return column.codes >= 0 if isinstance(column, CodedColumn) else ~np.isnan(column.values)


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


def _stands_for(
    codes: NDArray[np.integer],
    labels: list[str | None],
    sizes: Mapping[str, int],
    quotas: Mapping[str, int],
    seed: int,
) -> NDArray[np.float64]:
    """Return how many rows each drawn one stands for: none, beyond its class's quota."""
    rng = np.random.default_rng(abs(seed))
    weights = np.zeros(len(codes))
    for code, label in enumerate(labels):
        if label is not None and label in quotas:
            rows = rng.permutation(np.flatnonzero(codes == code))[: quotas[label]]
            weights[rows] = sizes[label] / max(len(rows), 1)
    return weights
