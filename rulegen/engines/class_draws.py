"""Counting a source's classes and drawing rows from each, inside its engine if it has one."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from random import Random
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulegen.data.arrays import from_numpy
from rulegen.data.frames import ArrowSource
from rulegen.data.limits import MAX_CLASSES
from rulegen.data.source import Source
from rulegen.data.table import CodedColumn, Table
from rulegen.engines.counting import require_few_classes
from rulegen.engines.engine_source import EngineSource

# A row's lot is (row number * _STRIDE + offset) squared, modulo _PRIME. SQL and NumPy both work
# that out within 64 bits, so a file and a table with the same rows give the same sample.
_PRIME = 2**31 - 1
_STRIDE = 1_103_515_245

CLASS = "\0class"  # no column has this name


def text_codes(table: Table, name: str) -> tuple[NDArray[Any], list[str | None]]:
    """Return a text column's codes, and what each stands for. The last, for -1, is None."""
    column = table.columns[name]
    assert isinstance(column, CodedColumn)
    return column.codes, [*map(str, column.levels), None]


def count_classes(source: Source, target: str) -> Counter[str | None]:
    """Count the rows by the target's text."""
    classes: Counter[str | None] = Counter()
    if isinstance(source, EngineSource):
        labels = f"(SELECT {source.exact_text(target)} AS label FROM {source.relation} t) g"
        query = f"SELECT g.label, COUNT(*) FROM {labels} GROUP BY g.label LIMIT {MAX_CLASSES + 2}"
        classes.update(dict(source.engine.rows(query)))
    else:
        for table, _ in source.batches({target: "text"}):
            codes, texts = text_codes(table, target)
            counts = np.roll(np.bincount(codes.astype(np.intp) + 1, minlength=len(texts)), -1)
            classes += Counter(dict(zip(texts, counts.tolist(), strict=True)))
            if len(classes) > MAX_CLASSES + 1:
                break
    require_few_classes(source, target, classes)
    return classes


def draw(
    source: Source, names: Sequence[str], target: str, rates: Mapping[str, float], seed: int
) -> Iterator[pa.RecordBatch]:
    """Yield the columns `names` of each class's rows, each with the chance that `rates` gives.

    One more column, `CLASS`, holds the target as `count_classes` knows it.
    """
    cutoffs = {label: ceil(rate * _PRIME) for label, rate in rates.items()}
    offset = Random(seed).randrange(_PRIME)
    if isinstance(source, EngineSource):
        return _draw_in_engine(source, names, target, cutoffs, offset)
    return _draw_here(source, names, target, cutoffs, offset)


def _draw_here(
    source: Source, names: Sequence[str], target: str, cutoffs: Mapping[str, int], offset: int
) -> Iterator[pa.RecordBatch]:
    first = 1
    for batch in source.cells(names):
        labels = ArrowSource(batch.select([target]), source.reading, source.name)
        codes, texts = text_codes(labels.read({target: "text"}), target)
        keys = (np.arange(first, first + len(batch)) % _PRIME * _STRIDE + offset) % _PRIME
        limits = np.array([cutoffs.get(text or "", 0) for text in texts])
        drawn = batch.take(from_numpy(np.flatnonzero(keys * keys % _PRIME < limits[codes])))
        yield drawn.append_column(CLASS, drawn[target])
        first += len(batch)


def _draw_in_engine(
    source: EngineSource, names: Sequence[str], target: str, cutoffs: Mapping[str, int], offset: int
) -> Iterator[pa.RecordBatch]:
    dialect, label = source.engine.dialect, source.exact_text(target)
    whens = [f"WHEN {dialect.text(text)} THEN {cutoff}" for text, cutoff in sorted(cutoffs.items())]
    limit = f"CASE {label} {' '.join(whens)} ELSE 0 END" if whens else "0"
    if source.engine.random:
        rows, lot = source.relation, f"{source.engine.random.format(seed=offset)} * {_PRIME}"
    else:
        key = f"(ROW_NUMBER() OVER () % {_PRIME} * {_STRIDE} + {offset}) % {_PRIME}"
        columns = ", ".join(map(source.cell, names))
        rows = f"(SELECT {columns}, {key} AS rulegen_key FROM {source.relation} t)"
        lot = f"t.rulegen_key * t.rulegen_key % {_PRIME}"
    return source.cells_from(names, f"{rows} t WHERE {lot} < {limit}", {CLASS: label})
