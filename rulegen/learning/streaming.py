"""Binning a source in two passes, without ever holding its predictors."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from rulegen.data.notes import listed
from rulegen.data.source import Source, Types
from rulegen.data.table import CodedColumn, OrderedColumn, Table, TableColumn
from rulegen.data.training import Training as Prepared
from rulegen.data.training import is_identifier
from rulegen.learning.material import Material, binning, material_of, prepared_from
from rulegen.learning.options import Options
from rulegen.progress import stage
from rulegen.trees.binning import bin_batches
from rulegen.trees.bins import Binned, Bins, OrderedBins


def stream(source: Source, wanted: Types, target: str, options: Options) -> Material:
    outcome = [target, *source.resolve(filter(None, [options.weight])).values()]
    predictors = [name for name in wanted if name not in outcome]
    first = next(source.batches(wanted)).table.columns
    identifiers = [
        name
        for name in predictors
        if wanted[name] is None
        and isinstance(column := first[name], CodedColumn)
        and is_identifier(column)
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
        names = [name for name in predictors if name in wanted]
        binned = bin_batches(labelled_batches, names, **binning(options))
    constant = [bins.name for bins in binned.columns if _is_constant(bins)]
    notes = [f"Left out as constant: {listed(constant)}."] * bool(constant)
    notes += [f"Left out as identifiers: {listed(identifiers)}."] * bool(identifiers)
    prepared = replace(outcomes[0], notes=(*outcomes[0].notes, *notes))
    return material_of(prepared, options, binned=_without(binned, constant))


def _own_copy(column: TableColumn) -> TableColumn:
    """A view would keep its whole batch in memory."""
    if isinstance(column, OrderedColumn):
        return replace(column, values=column.values.copy())
    return replace(column, codes=column.codes.astype(np.min_scalar_type(-len(column.levels) - 1)))


def _labelled(batch: Table, target: str) -> Table:
    column = batch.columns[target]
    known = column.codes >= 0 if isinstance(column, CodedColumn) else ~np.isnan(column.values)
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
