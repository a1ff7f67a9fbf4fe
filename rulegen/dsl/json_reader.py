"""Reading the JSON form into a draft."""

from collections.abc import Callable
from typing import Any, TypeVar, get_args

from rulegen.dsl import literals
from rulegen.dsl.diagnostics import LoadError, SourceText, Span, problem
from rulegen.dsl.json_nodes import Node, parse_json
from rulegen.dsl.located import MOST_PROBLEMS, ConditionSpans, Draft, RuleSpans
from rulegen.rules.comments import Place, Placed
from rulegen.rules.model import (
    DEFAULT_RULE,
    Among,
    Bound,
    Column,
    ColumnType,
    Condition,
    Measurement,
    Missing,
    Rule,
    Value,
    Within,
)

_T = TypeVar("_T")

_BOUNDS = {"gt", "gte", "lt", "lte"}
_TESTS = {"in", "not_in", "missing", *_BOUNDS}
_ON_ANY_RULE = {"support", "right", "confidence", "comments"}


def read_json(source: SourceText) -> Draft:
    draft = Draft(source)

    def attempt(read: Callable[..., _T], node: Node, *more: Any) -> _T | None:
        if len(draft.problems) < MOST_PROBLEMS:
            try:
                return read(node, *more)
            except LoadError as error:
                draft.problems += error.diagnostics
        return None

    try:
        root = parse_json(source)
        if version := root.members().get("rulegen"):  # first, as a later format has other keys
            literals.require_version(version.value, version)
        required = ("rulegen", "target", "columns", "rules", "default")
        top = root.record(required, {"$schema", "comments", "measured"})
        draft.comments = _comments(top)
        draft.target = attempt(_column, top["target"])
        columns = [attempt(_column, node) for node in top["columns"].items()]
        draft.columns = list(filter(None, columns))
        draft.all_declared = all(columns)
        types = {column.name: column.type for column, _ in reversed(draft.columns)}
        if "measured" in top:
            draft.measurement = attempt(_measurement, top["measured"])
        draft.rules = list(filter(None, (attempt(_rule, n, types) for n in top["rules"].items())))
        draft.default = attempt(_default, top["default"])
    except LoadError as error:
        draft.problems += error.diagnostics
    return draft


def _column(node: Node) -> tuple[Column, Span]:
    fields = node.record(("name", "type"), {"comments"})
    kind = literals.column_type(fields["type"].string(), fields["type"])
    return Column(fields["name"].string(), kind, comments=_comments(fields)), fields["name"]


def _measurement(node: Node) -> tuple[Measurement, Span]:
    fields = node.record(("on", "checksum"), {"comments"})
    source, checksum = fields["on"].string(), fields["checksum"].string()
    return Measurement(source, checksum, comments=_comments(fields)), node


def _rule(node: Node, types: dict[str, ColumnType]) -> tuple[Rule, RuleSpans]:
    fields = node.record(("name", "if", "then"), _ON_ANY_RULE)
    conditions = [_condition(test, types) for test in fields["if"].items(at_least_one=True)]
    return _outcome(node, fields, conditions)


def _default(node: Node) -> tuple[Rule, RuleSpans]:
    return _outcome(node, node.record(("then",), _ON_ANY_RULE), [])


def _outcome(
    node: Node, fields: dict[str, Node], conditions: list[tuple[Condition, ConditionSpans]]
) -> tuple[Rule, RuleSpans]:
    counts = None
    if fields.keys() & {"support", "right"}:
        node.require(fields, ("support", "right"))
        support, right = fields["support"], fields["right"]
        counts = literals.counts(support.number(), right.number(), support)
    name = fields["name"].string() if conditions else DEFAULT_RULE
    tests = tuple(test for test, _ in conditions)
    label = literals.label(fields["then"].scalar())
    places = tuple(spans for _, spans in conditions)
    spans = RuleSpans(node, fields.get("name", node), places, fields["then"], fields.get("support"))
    return Rule(name, tests, label, counts, comments=_comments(fields)), spans


def _condition(node: Node, types: dict[str, ColumnType]) -> tuple[Condition, ConditionSpans]:
    fields = node.record(("column",), {*_TESTS, "or_missing", "comments"})
    column, comments = fields["column"].string(), _comments(fields)
    or_missing = "or_missing" in fields and fields["or_missing"].boolean()
    keys = sorted(fields.keys() & _TESTS)  # a lower bound sorts before an upper one

    def value(literal: Node) -> Value:
        if types.get(column) == "date" and isinstance(literal.value, str):
            return literals.calendar_day(literal.value, literal)
        return literals.compared(literal.scalar())

    def bound(side: str) -> Bound | None:
        key = next((key for key in keys if key.startswith(side)), None)
        limit: Any = key and value(fields[key])  # its type is checked with the column's
        return Bound(limit, key != side) if key else None

    test: Condition
    if keys == ["missing"] and "or_missing" not in fields:
        values, test = [], Missing(column, not fields["missing"].boolean(), comments=comments)
    elif keys in (["in"], ["not_in"]):
        values, negated = fields[keys[0]].items(at_least_one=True), keys == ["not_in"]
        test = Among(column, tuple(map(value, values)), negated, or_missing, comments=comments)
    elif [key[:2] for key in keys] in (["gt"], ["lt"], ["gt", "lt"]):
        values = [fields[key] for key in keys]
        test = Within(column, bound("gt"), bound("lt"), or_missing, comments=comments)
    else:
        advice = 'Give "in", "not_in" or "missing", or one or two of "gt", "gte", "lt" and "lte".'
        raise problem("syntax", "a condition makes exactly one test", node, advice)
    return test, ConditionSpans(node, fields["column"], tuple(values))


def _comments(fields: dict[str, Node]) -> tuple[str, ...]:
    return tuple(map(_comment, fields["comments"].items())) if "comments" in fields else ()


def _comment(node: Node) -> str:
    if not isinstance(node.value, dict):
        return node.string()
    fields = node.record(("text", "place"), set())
    for place in get_args(Place):
        if place == fields["place"].value:
            return Placed(fields["text"].string(), place)
    advice = f"The places are {', '.join(get_args(Place))}."
    raise problem("bad-value", "a comment has no such place", fields["place"], advice)
