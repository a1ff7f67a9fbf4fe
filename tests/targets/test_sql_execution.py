"""Generated SQL, run on every engine, against the reference evaluator."""

import math
import random
import struct
from datetime import date

import pytest
from support.awkward import (
    FEBRUARY_1,
    HOSTILE,
    INFINITIES,
    JANUARY_31,
    SHORT_OFFSETS,
    SPELLED,
    UNREADABLE,
    expected,
    hostile_rules,
    ladder,
    measured,
    rule_set,
)
from support.random_rules import random_rules
from support.sql_engines import EXECUTED, opened

import rulegen
from rulegen.rules.model import Among, Bound, Column, Missing, Rule, Within


def numbers(*texts):
    return {text: float(text) for text in texts}


DOUBLES = numbers("-1.5", "-0.0", "0.1", "0.10000000000000002", "0.09999999999999999", "7000")
SPECIAL = INFINITIES | {"NaN": None}
SINGLES = {t: struct.unpack("f", struct.pack("f", float(t)))[0] for t in ("0.1", "2", "-1.5")}
DECIMALS = numbers("0.1", "2", "-1.5", "7000.001", "0.100000000000000001")
INTEGERS = numbers("0", "2", "7000", "7001", "-9223372036854775807", "9007199254740993")
WORDS = {text: text for text in ("red", "Red", "RED", "réd", "NA")} | {"red ": "red", "": None}
SHADES = {"red": "red", "unseen": "unseen"}
CODES = {"7": "7"}
DAYS = {f"{day}": day for day in (date(1959, 12, 31), date(1960, 1, 1), JANUARY_31, FEBRUARY_1)}
MOMENTS = {"2024-01-31 23:59:59": JANUARY_31, "2024-02-01 00:00:01": FEBRUARY_1}
ZONED = {"2024-01-31 23:30:00-02:00": FEBRUARY_1, "2024-02-01 08:00:00+09:00": JANUARY_31}
ENDLESS = {"infinity": date.max, "-infinity": date.min}
BITS, TRUTHS = {"1": True, "0": False}, {"true": True, "false": False}

TEXT = {"spark": "STRING", "clickhouse": "Nullable(String)"}
DOUBLE = {"postgres": "float8", "clickhouse": "Nullable(Float64)"}
# By engine: the type in the rules, the type in the table, and what stored text means.
STORAGE = {
    "sqlite": [
        ("number", "REAL", DOUBLES | {"9e999": math.inf, "": None, "NA": None}),
        ("number", "INTEGER", INTEGERS),
        ("text", "TEXT COLLATE NOCASE", WORDS),
        ("text", "TEXT COLLATE RTRIM", WORDS),
        ("text", "INTEGER", CODES),
        ("date", "TIMESTAMP", DAYS | MOMENTS | ZONED),
        ("boolean", "BOOLEAN", BITS | TRUTHS),
        ("boolean", "REAL", BITS),
    ],
    "duckdb": [
        ("number", "DOUBLE", DOUBLES | SPECIAL | {"-nan": None}),
        ("number", "FLOAT", SINGLES | SPECIAL),
        ("number", "DECIMAL(38, 18)", DECIMALS),
        ("number", "BIGINT", INTEGERS),
        ("text", "VARCHAR COLLATE NOCASE.NOACCENT", WORDS),
        ("text", "VARCHAR COLLATE de", WORDS | {" red": "red"}),
        ("text", "ENUM('red', 'unseen')", SHADES),
        ("text", "INTEGER", CODES),
        ("date", "DATE", DAYS),
        ("date", "TIMESTAMP", MOMENTS),
        ("date", "TIMESTAMP_NS", MOMENTS),
        ("date", "TIMESTAMPTZ", ZONED | ENDLESS),
        ("boolean", "BOOLEAN", TRUTHS),
        ("boolean", "TINYINT", BITS),
    ],
    "postgres": [
        ("number", "float8", DOUBLES | SPECIAL),
        ("number", "float4", SINGLES | SPECIAL),
        ("number", "numeric", DECIMALS | {"NaN": None}),
        ("number", "bigint", INTEGERS),
        ("number", "char(8)", {"2": 2.0, "NA": None, "": None}),
        ("text", "citext", WORDS),
        ("text", "text COLLATE loose", WORDS),
        ("date", "text COLLATE loose", DAYS | ZONED),
        ("text", "char(8)", WORDS),
        ("text", "shade", SHADES),
        ("text", "integer", CODES),
        ("date", "date", DAYS),
        ("date", "timestamp", MOMENTS),
        ("date", "timestamptz", ZONED),
        ("boolean", "boolean", TRUTHS),
        ("boolean", "smallint", BITS),
    ],
    "mysql": [
        ("number", "DOUBLE", DOUBLES),
        ("number", "FLOAT", SINGLES),
        ("number", "DECIMAL(38, 18)", DECIMALS),
        ("number", "BIGINT", INTEGERS),
        ("number", "ENUM('7000', '0.1')", numbers("7000", "0.1")),
        ("text", "VARCHAR(8) CHARACTER SET latin1", WORDS),
        ("text", "CHAR(8)", WORDS),
        ("text", "ENUM('red', 'unseen')", SHADES),
        ("text", "INTEGER", CODES),
        ("date", "DATE", DAYS | {"0000-00-00": None}),
        ("date", "DATETIME(6)", MOMENTS | {"0000-00-00": None}),
        ("date", "TIMESTAMP NULL", MOMENTS),
        ("boolean", "BOOLEAN", BITS),
        ("boolean", "BIT(1)", {"\x01": True, "\x00": False}),
    ],
    "spark": [
        ("number", "DOUBLE", DOUBLES | SPECIAL),
        ("number", "FLOAT", SINGLES | SPECIAL),
        ("number", "DECIMAL(38, 18)", DECIMALS),
        ("number", "BIGINT", INTEGERS),
        ("text", "STRING COLLATE UNICODE_CI_AI", WORDS),
        ("text", "INT", CODES),
        ("date", "DATE", DAYS),
        ("date", "TIMESTAMP_NTZ", MOMENTS),
        ("date", "TIMESTAMP", ZONED),
        ("boolean", "BOOLEAN", TRUTHS),
        ("boolean", "INT", BITS),
    ],
    "clickhouse": [
        ("number", "Nullable(Float64)", DOUBLES | SPECIAL),
        ("number", "Nullable(Float32)", SINGLES | SPECIAL),
        ("number", "Nullable(Decimal(38, 18))", DECIMALS),
        ("number", "Nullable(Int64)", INTEGERS),
        ("text", "LowCardinality(Nullable(String))", WORDS),
        ("text", "Nullable(FixedString(8))", WORDS),
        ("text", "Nullable(Enum('red', 'unseen'))", SHADES),
        ("text", "Nullable(Int32)", CODES),
        ("date", "Nullable(Date32)", DAYS),
        ("date", "Nullable(DateTime)", MOMENTS),
        ("date", "Nullable(DateTime64(3, 'Asia/Tokyo'))", {"2024-02-01 08:00:00": JANUARY_31}),
        ("boolean", "Nullable(Bool)", TRUTHS),
        ("boolean", "Nullable(UInt8)", BITS),
    ],
}


@pytest.fixture(scope="module", params=EXECUTED)
def engine(request):
    with opened(request.param, request) as engine:
        yield engine


def text_type(engine):
    return TEXT.get(engine.name, "TEXT")


@pytest.fixture(scope="module")
def awkward(engine):
    """Fill the table `awkward`, and return its columns and what its rows mean."""
    spelled = {kind: dict(meanings) for kind, meanings in SPELLED.items()}
    if engine.name not in ("sqlite", "mysql"):
        spelled["number"] |= INFINITIES
    if engine.name != "sqlite":
        spelled["date"] |= SHORT_OFFSETS
    storage = STORAGE[engine.name] + [(kind, text_type(engine), spelled[kind]) for kind in spelled]
    rng, count = random.Random(0), 40 if engine.name == "spark" else 100
    columns, types, stored, meant = [], {}, [], []
    for place, (kind, physical, meanings) in enumerate(storage):
        columns.append(Column(f"{kind}{place}", kind))
        types[columns[-1].name] = physical
        stored.append(([*meanings, None] * count)[:count])
        rng.shuffle(stored[-1])
        meant.append([None if text is None else meanings[text] for text in stored[-1]])
    engine.create("awkward", types, zip(*stored, strict=True))
    return columns, [dict(zip(types, row, strict=True)) for row in zip(*meant, strict=True)]


def sql(engine, rules, **options):
    return rulegen.compile(rules, "sql", dialect=engine.name, **options)


def scored(engine, rules, table, **options):
    rows = engine.run(sql(engine, rules, table=table, **options))
    return [row[-3:] for row in sorted(rows, key=lambda row: row[0])]


def bare(engine, rule_sets, table):
    """Return the labels of each rule set's bare CASE."""
    cases = ",\n".join(f"{sql(engine, rules)} AS c{i}" for i, rules in enumerate(rule_sets))
    rows = engine.run(f"SELECT {cases} FROM {table} ORDER BY id")
    return [list(labels) for labels in zip(*rows, strict=True)]


def labels(rules, rows):
    return [label for label, _, _ in expected(rules, rows)]


def test_every_stored_value_is_read_as_it_is_meant(engine, awkward):
    columns, rows = awkward
    more = {"number": [-1.5, 0.0, 0.1, 2.0, 7000.0, 2.0**53], "text": ["red", "Red", "NA", "7"]}
    ladders = [ladder(column, more.get(column.type)) for column in columns]
    for rules, found in zip(ladders, bare(engine, ladders, "awkward"), strict=True):
        assert found == labels(rules, rows), rules.columns


def test_random_rules_decide_as_the_reference_does(engine, awkward):
    columns, rows = awkward
    rng = random.Random(1)
    rule_sets = [
        measured(random_rules(rng, columns, most_rules=8))
        for _ in range({"spark": 3, "clickhouse": 12}.get(engine.name, 30))
    ]
    for rules in rule_sets:
        assert scored(engine, rules, "awkward") == expected(rules, rows), str(rules)
    for rules, found in zip(rule_sets, bare(engine, rule_sets, "awkward"), strict=True):
        assert found == labels(rules, rows), str(rules)


def test_a_long_list_of_numbers_holds_both_zeros(engine, awkward):
    columns, rows = awkward
    listed = Among(columns[0].name, tuple(map(float, range(40))))
    rules = rule_set(columns[:1], [Rule("r", (listed,), "in")])
    assert bare(engine, [rules], "awkward") == [labels(rules, rows)]


def test_thresholds_survive_exactly(engine):
    thresholds = [-1.7e308, 2e-9, 0.1 + 0.2, 56.985792, 123456789.12345679, 1e22, 1.35e308]
    values = [math.nextafter(t, to) for t in thresholds for to in (-math.inf, t, math.inf)]
    engine.create("edges", {"x": DOUBLE.get(engine.name, "DOUBLE")}, [[None]] * len(values))
    if engine.name == "sqlite":  # its own reading of digits is what is in doubt
        for number, value in enumerate(values):
            mantissa, exponent = math.frexp(value)
            double = f"{int(mantissa * 2**53)} * pow(2, {exponent - 53})"
            engine.run(f"UPDATE edges SET x = {double} WHERE id = {number}")
    else:
        engine.create("edges", {"x": DOUBLE.get(engine.name, "DOUBLE")}, zip(map(repr, values)))
    rules = ladder(Column("x", "number"), thresholds)
    assert scored(engine, rules, "edges") == expected(rules, [{"x": x} for x in values])


def test_hostile_text_stays_text(engine):
    # MySQL has no names beyond the basic plane.
    rules, rows = hostile_rules([n for n in HOSTILE if engine.name != "mysql" or max(n) < "😀"])
    types = dict.fromkeys(rules.types, text_type(engine))
    table = "hostile" if engine.name == "spark" else '"it\'s. ""a"" `table`; --"'
    engine.create(table, types, [row.values() for row in rows])
    assert scored(engine, rules, table) == expected(rules, rows)
    engine.create("hostile", types, [row.values() for row in rows])
    assert bare(engine, [rules], "hostile") == [labels(rules, rows)]
    if engine.name != "spark":
        engine.run(sql(engine, rules, table="hostile", view="hostile_view"))
        found = engine.run("SELECT * FROM hostile_view ORDER BY id")
        assert [row[-3:] for row in found] == expected(rules, rows)


@pytest.mark.parametrize(
    ("engine", "setting", "restore"),
    [
        ("postgres", "SET standard_conforming_strings = off", "RESET standard_conforming_strings"),
        ("mysql", "SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'", "SET sql_mode = DEFAULT"),
    ],
    indirect=["engine"],
)
def test_quoting_does_not_depend_on_settings(engine, setting, restore):
    rules, rows = hostile_rules(["a\\b"])
    engine.create("quoted", dict.fromkeys(rules.types, "TEXT"), [row.values() for row in rows])
    engine.run(setting)
    try:
        assert scored(engine, rules, "quoted") == expected(rules, rows)
    finally:
        engine.run(restore)


@pytest.fixture(scope="module")
def people(engine):
    types = dict.fromkeys(["age", "value", "rule"], text_type(engine))
    engine.create("people", types, [["9", "a", "b"], ["70", "a", "b"], [None, "a", "b"]])


def by_age(name="age", labels=("old", "young"), target_type="text"):
    old = Rule("senior", (Within(name, low=Bound(65.0, inclusive=True)),), labels[0])
    return rule_set([Column(name, "number")], [old], labels[1], target_type)


@pytest.mark.parametrize(
    ("target_type", "pair"),
    [("number", (30, 10)), ("number", (0.1, 2)), ("boolean", (True, False))],
)
def test_labels_keep_their_value_and_type(engine, people, target_type, pair):
    found = [
        row[0] for row in scored(engine, by_age("age", pair, target_type), "people", prefix="p")
    ]
    assert found == [pair[1], pair[0], pair[1]]
    has_booleans = engine.name not in ("sqlite", "mysql")
    [bare_labels] = bare(engine, [by_age("age", pair, target_type)], "people")
    assert repr(bare_labels) == repr(found)
    assert type(found[1]) is (int if pair[0] is True and not has_booleans else type(pair[0]))


def test_the_query_adds_three_columns_and_maps_inputs(engine, people):
    query = sql(engine, by_age("Years"), table="people", columns={"Years": "age"}, prefix="my ")
    names, rows = engine.query(query)
    assert names == ["id", "age", "value", "rule", "my prediction", "my confidence", "my rule"]
    assert (1, "70", "a", "b", "old", None, "senior") in map(tuple, rows)


def test_an_input_never_passes_for_an_output(engine, people):
    query = f"SELECT q.rule FROM ({sql(engine, by_age(), table='people')}) AS q"
    if engine.name == "clickhouse":  # which renames the input
        assert set(engine.run(query)) == {("senior",), ("default",)}
        return
    with pytest.raises(Exception, match=r"(?i)ambiguous|duplicate"):
        engine.run(query)


def test_only_a_default_is_a_constant(engine, people):
    rules = measured(rule_set([], []))
    assert scored(engine, rules, "people", prefix="p") == [("other", 1 / 3, "default")] * 3
    assert bare(engine, [rules], "people") == [["other"] * 3]


def test_a_renamed_column_is_an_error(engine, people):
    with pytest.raises(Exception, match="years"):
        scored(engine, by_age("years"), "people", prefix="p")
    with pytest.raises(Exception, match="years"):
        bare(engine, [by_age("years")], "people")


@pytest.mark.parametrize("kind", UNREADABLE)
def test_unreadable_text_is_an_error(engine, kind):
    rules = rule_set([Column("cell", kind)], [Rule("r", (Missing("cell"),), "missing")])
    for text in UNREADABLE[kind][: 1 if engine.name == "spark" else None]:
        engine.create("unreadable", {"cell": text_type(engine)}, [[text]])
        message = f"not a {kind}|invalid input syntax for type double|value out of range"
        with pytest.raises(Exception, match=message):
            scored(engine, rules, "unreadable")
        with pytest.raises(Exception, match=message):
            bare(engine, [rules], "unreadable")


@pytest.mark.parametrize("engine", ["postgres"], indirect=True)
def test_the_bare_case_can_be_a_generated_column(engine):
    engine.create("generating", {"age": "INTEGER"}, [["70"], ["7"]])
    case = sql(engine, by_age())
    engine.run(f"ALTER TABLE generating ADD label text GENERATED ALWAYS AS ({case}) STORED")
    assert engine.run("SELECT label FROM generating ORDER BY id") == [("old",), ("young",)]


KEY_LOOKUPS = {
    "sqlite": ("EXPLAIN QUERY PLAN", "SEARCH t USING INDEX keyed_id"),
    "duckdb": ("EXPLAIN ANALYZE", "Index Scan"),
    "postgres": ("EXPLAIN", "Index Scan using keyed_id"),
    "mysql": ("EXPLAIN", "'const', 'keyed_id', 'keyed_id'"),
}


@pytest.mark.parametrize("engine", KEY_LOOKUPS, indirect=True)
def test_a_lookup_through_the_view_uses_the_index(engine):
    engine.create("keyed", {"age": "INTEGER"}, [[str(age % 90)] for age in range(1000)])
    engine.run("CREATE UNIQUE INDEX keyed_id ON keyed (id)")
    schema = {"postgres": "public", "mysql": "rulegen"}.get(engine.name, "main")
    engine.run(sql(engine, by_age(), table=f"{schema}.keyed", view=f"{schema}.keyed_scores"))
    lookup = "SELECT * FROM keyed_scores WHERE id = 70"
    assert engine.run(lookup) == [(70, 70, "old", None, "senior")]
    explain, evidence = KEY_LOOKUPS[engine.name]
    assert evidence in str(engine.run(f"{explain} {lookup}"))


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres", "mysql"], indirect=True)
def test_large_rule_sets_run_or_are_refused(engine):
    engine.create("large", {"x": "INTEGER"}, [["1"], ["2999"], ["5000"]])
    rows = [{"x": 1.0}, {"x": 2999.0}, {"x": 5000.0}]
    column = Column("x", "number")
    many = [
        Rule(f"r{x}", (Within("x", high=Bound(x + 0.5, True)),), "ab"[x % 2]) for x in range(3000)
    ]
    rules = rule_set([column], many)
    assert scored(engine, rules, "large") == expected(rules, rows)
    tests = tuple(Within("x", Bound(-x, True), Bound(x + 2.5, True)) for x in range(1100))
    rules = rule_set([column], [Rule("long", tests, "a")])
    if engine.name == "sqlite":
        with pytest.raises(rulegen.RulegenError, match="limit of 240 for SQLite"):
            sql(engine, rules)
        rules = rule_set([column], [Rule("long", tests[:240], "a")])
    assert scored(engine, rules, "large") == expected(rules, rows)
