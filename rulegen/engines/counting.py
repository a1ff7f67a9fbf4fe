"""Tallying any source: inside its engine where that is sure to agree, otherwise in batches."""

from collections import Counter
from collections.abc import Iterable, Sequence

from rulegen.data.frames import ColumnsSource, PandasSource
from rulegen.data.limits import MAX_CLASSES
from rulegen.data.notes import shown
from rulegen.data.source import Source, Types
from rulegen.data.table import Table
from rulegen.engines.engine import LostConnection, QueryError
from rulegen.engines.engine_source import EngineSource
from rulegen.errors import RulegenError
from rulegen.progress import stage
from rulegen.rules.model import Column, Label, RuleSet
from rulegen.scoring.decide import Decider
from rulegen.scoring.near_misses import NearMisses
from rulegen.scoring.pipeline import pipelined
from rulegen.scoring.tally import Tally, tally_decisions


def tally_source(rule_sets: Sequence[RuleSet], source: Source, target: Column | None) -> Tally:
    columns = [column for rules in rule_sets for column in rules.tested_columns]
    columns += [target] if target else []
    types = {column.name: column.type for column in columns}
    for column in columns:
        if types[column.name] != column.type:
            raise RulegenError(
                f"the column {shown(column.name)} is declared both as {column.type} and as "
                f"{types[column.name]}."
            )
    source.resolve(types)
    with stage(f"Counting the rows of {source.name}"):
        tally = _in_engine(rule_sets, source, columns, target)
        if tally is None:
            return _in_batches(rule_sets, source, columns, target)
    if target:
        require_few_classes(source, target.name, (group.actual for group in tally))
    return tally


def typed_tables(source: Source, types: Types) -> Iterable[Table]:
    """Return the rows in batches, unless they are in memory already and need no copying."""
    if isinstance(source, PandasSource | ColumnsSource):
        return [source.read(types)]
    return (batch.table for batch in source.batches(types))


def require_few_classes(source: Source, target: str, labels: Iterable[Label | None]) -> None:
    if len(set(labels) - {None}) > MAX_CLASSES:
        raise RulegenError(
            f"{source.name}: the target {shown(target)} has more than {MAX_CLASSES:,} different "
            "values, the limit for classes. If it is continuous, group it into a few classes."
        )


def _in_engine(
    rule_sets: Sequence[RuleSet], source: Source, columns: list[Column], target: Column | None
) -> Tally | None:
    """Return None if the rows must be read here after all."""
    if not isinstance(source, EngineSource):
        return None
    from rulegen.engines.grouping import tally_in_engine

    actual = source.resolve(column.name for column in columns)
    stored = {column: source.stored[actual[column.name]] for column in columns}
    converted = [column for column in columns if stored[column].type != column.type]
    unlike = [c.name for c in converted if c.type == "text" and stored[c].as_text is None]
    reading = source.reading
    if unlike:
        cause = f"{shown(unlike[0])} is not stored as text"
    elif reading.na or (converted and (reading.decimal or reading.dates)):
        cause = "SQL does not follow --na, --decimal or --dates"
    else:
        try:
            return tally_in_engine(rule_sets, source, target)
        except RulegenError as error:
            # The reader may understand a cell that SQL does not; if not, it names the row.
            if isinstance(error, LostConnection) or (
                isinstance(error, QueryError) and not converted
            ):
                raise
            cause = str(error).removeprefix(f"{source.engine.name}: ").rstrip(".")
    source.note(
        f"Fetched every row, since {source.engine.dialect.title} cannot count them: {cause}."
    )
    return None


def _in_batches(
    rule_sets: Sequence[RuleSet], source: Source, columns: list[Column], target: Column | None
) -> Tally:
    deciders = [Decider(rules) for rules in rule_sets]
    near_misses = NearMisses(rule_sets)
    tally: Tally = Counter()
    labels: set[Label | None] = set()

    def count(table: Table) -> Tally:
        decisions = [decide(table) for decide in deciders]
        return tally_decisions(decisions, table, target.name if target else None)

    tables = typed_tables(source, {column.name: column.type for column in columns})
    for part in pipelined(count, map(near_misses.add, tables)):
        tally.update(part)
        if target:
            labels.update(group.actual for group in part)
            require_few_classes(source, target.name, labels)
    for note in near_misses.notes():
        source.note(note)
    return tally
