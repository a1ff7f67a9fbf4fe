"""Counting rows inside an engine, by deciding rule and label, with one grouped query."""

from collections import Counter
from collections.abc import Mapping, Sequence

import pyarrow as pa

from rulegen.data.arrays import from_strings
from rulegen.data.frames import ArrowSource
from rulegen.data.limits import MAX_CLASSES
from rulegen.engines.engine_source import EngineSource
from rulegen.rules.model import Column, Label, RuleSet
from rulegen.scoring.tally import Group, Tally, row_labels
from rulegen.targets.dialect import Dialect
from rulegen.targets.rendering import render
from rulegen.targets.sql_expressions import columns_needing_nulls, first_match, guarded


def rule_place(
    rules: RuleSet,
    dialect: Dialect,
    cells: Mapping[str, str],
    values: Mapping[str, str] | None = None,
) -> str:
    """Return the compiled CASE, giving the deciding rule's place in `all_rules`."""
    places = [str(place) for place in range(len(rules.all_rules))]
    case = first_match(rules, dialect, places, cells, values)
    return render("sql/expression.sql.j2", case=case, header=[])


def tally_query(rule_sets: Sequence[RuleSet], source: EngineSource, target: str | None) -> str:
    dialect = source.engine.dialect
    readings, keys = [], []
    for number, rules in enumerate(rule_sets):
        actual = source.resolve(rules.tested_types)
        nullable = columns_needing_nulls(rules)
        cells, values = {}, {}
        for index, column in enumerate(rules.tested_columns):
            refer = source.cell_as_text if column.type == "text" else source.cell
            cell = refer(actual[column.name])
            value = guarded(column, dialect, cell, nulls=column.name in nullable)
            readings += [f"{cell} AS c{number}_{index}", f"{value} AS v{number}_{index}"]
            cells[column.name] = f"v.c{number}_{index}"
            values[column.name] = f"v.v{number}_{index}"
        keys.append(rule_place(rules, dialect, cells, values))
    readings.append(f"{source.exact_text(target) if target else 0} AS label")
    keys.append("v.label")
    groups = ", ".join(f"g.k{index}" for index in range(len(keys)))
    # A continuous target must not send back a group for every row.
    most = (MAX_CLASSES + 1) * sum(len(rules.all_rules) for rules in rule_sets) ** len(rule_sets)
    return (
        f"SELECT {groups}, COUNT(*) FROM (\n"
        f"SELECT {', '.join(f'{key} AS k{index}' for index, key in enumerate(keys))} FROM (\n"
        f"SELECT {', '.join(readings)} FROM {source.relation} t {dialect.fence}\n"
        f") v) g GROUP BY {groups} LIMIT {min(most, 2**31 - 2) + 1}"
    )


def tally_in_engine(
    rule_sets: Sequence[RuleSet], source: EngineSource, target: Column | None
) -> Tally:
    name = source.resolve([target.name])[target.name] if target else None
    groups = source.engine.rows(tally_query(rule_sets, source, name))
    texts = [group[-2] or "" for group in groups]
    labels = _read_labels(texts, source, target) if target else [None] * len(groups)
    tally: Tally = Counter()
    for (*deciders, _, count), label in zip(groups, labels, strict=True):
        tally[Group(tuple(deciders), label)] += count
    return tally


def _read_labels(texts: list[str], source: EngineSource, target: Column) -> list[Label | None]:
    cells = ArrowSource(pa.table([from_strings(texts)], [target.name]), source.reading, source.name)
    return row_labels(cells.read({target.name: target.type}).columns[target.name])
