"""Binning a source in two passes, without ever holding its predictors."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from rulegen.data.source import Source, Types
from rulegen.data.table import CodedColumn, OrderedColumn, Table, TableColumn
from rulegen.data.training import Prepared, cautions, is_identifier, left_out_notes, prepare
from rulegen.engines.sampling import draw_sample, is_present
from rulegen.learning.material import prepared_from
from rulegen.learning.options import Options
from rulegen.progress import stage
from rulegen.trees.binning import bin_batches
from rulegen.trees.bins import Binned, Bins, OrderedBins

_GLIMPSED_CELLS = 4_000_000


def stream(
    source: Source, wanted: Types, target: str, classes: Counter[str | None], options: Options
) -> tuple[Prepared, Binned]:
    """Return the labels and notes, and the predictors in their bins."""
    wanted = {**wanted, **source.infer_types(name for name in wanted if wanted[name] is None)}
    weight = list(source.resolve(filter(None, [options.weight])).values())
    outcome = [target, *weight]
    # What takes a column's values to see, such as an identifier, is judged from a sample.
    shown = {name: kind for name, kind in wanted.items() if name not in weight}
    budget = _GLIMPSED_CELLS // len(wanted)
    with draw_sample(source, shown, target, classes, budget, options.seed) as sample:
        glimpse = sample.read(shown)
    spared = {target, *source.resolve(options.declared_types).values()}
    identifiers = [
        name
        for name, column in glimpse.columns.items()
        if name not in spared and isinstance(column, CodedColumn) and is_identifier(column)
    ]
    wanted = {name: kind for name, kind in wanted.items() if name not in identifiers}
    outcomes: list[Prepared] = []

    def labelled_batches() -> Iterator[Table]:
        """Each pass reads the labels anew, since a database may change the order of its rows."""
        outcomes.clear()
        parts: dict[str, list[TableColumn]] = {name: [] for name in outcome}
        rows = 0
        for batch, _ in source.batches(wanted):
            rows += batch.rows
            for name in outcome:
                parts[name].append(_own_copy(batch.columns[name]))
            yield _labelled(batch, target)
        columns = {name: _joined(parts.pop(name)) for name in outcome}
        table = Table(source.name, columns, rows, tuple(source.notes))
        outcomes.append(prepared_from(table, target, options))

    with stage(f"Reading {source.name}"):
        names = [name for name in wanted if name not in outcome]
        binned = bin_batches(labelled_batches, names, exact=options.exact)
    (prepared,) = outcomes
    constant = [bins.name for bins in binned.columns if _is_constant(bins)]
    glimpsed = prepare(glimpse, target, types=options.declared_types, keep_case=options.keep_case)
    notes = (*prepared.notes, *left_out_notes(constant, identifiers), *cautions(glimpsed))
    return replace(prepared, notes=notes), _without(binned, constant)


def _own_copy(column: TableColumn) -> TableColumn:
    """A view would keep its whole batch in memory."""
    if isinstance(column, OrderedColumn):
        return replace(column, values=column.values.copy())
    return replace(column, codes=column.codes.astype(np.min_scalar_type(-len(column.levels) - 1)))


def _labelled(batch: Table, target: str) -> Table:
    known = is_present(batch.columns[target])
    return batch if known.all() else batch.take(np.flatnonzero(known))


def _joined(parts: list[Any]) -> TableColumn:
    first: TableColumn = parts[0]
    if isinstance(first, OrderedColumn):
        return replace(first, values=np.concatenate([part.values for part in parts]))
    levels = tuple(sorted({level for part in parts for level in part.levels}))
    code_of = {level: code for code, level in enumerate(levels)}
    kind = np.min_scalar_type(-len(levels) - 1)
    codes = [np.array([*map(code_of.get, part.levels), -1], kind)[part.codes] for part in parts]
    return replace(first, codes=np.concatenate(codes), levels=levels)


def _is_constant(bins: Bins) -> bool:
    if isinstance(bins, OrderedBins):
        values = len({*bins.least[1:], *bins.greatest[1:]})
    else:
        values = len(bins.values) + len(bins.rare)
    return values + bins.has_missing <= 1


def _without(binned: Binned, names: list[str]) -> Binned:
    """Drop columns by moving the others up, so that no second copy of the codes is made."""
    kept = [place for place, bins in enumerate(binned.columns) if bins.name not in names]
    for new, old in enumerate(kept):
        binned.codes[new] = binned.codes[old]
    return Binned(tuple(binned.columns[place] for place in kept), binned.codes[: len(kept)])
