"""The parts of a rule file with their places, as both formats' readers give them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from rulegen.dsl.diagnostics import Diagnostic, SourceText, Span
from rulegen.rules.model import Column, Measurement, Rule, RuleSet

MOST_PROBLEMS = 100  # reading stops here: past it, the file is hardly a rule file


class ConditionSpans(NamedTuple):
    whole: Span
    column: Span
    values: tuple[Span, ...]  # as in `Among.values`, or the low and then the high bound


class RuleSpans(NamedTuple):
    whole: Span
    name: Span  # for the default rule, the word `default`
    conditions: tuple[ConditionSpans, ...]
    label: Span
    counts: Span | None


class Spans(NamedTuple):
    target: Span
    columns: dict[str, Span]
    measurement: Span | None
    rules: tuple[RuleSpans, ...]  # as in `RuleSet.all_rules`


@dataclass
class Draft:
    """What a file says, before its names and types are checked."""

    source: SourceText
    problems: list[Diagnostic] = field(default_factory=list)
    comments: tuple[str, ...] = ()
    target: tuple[Column, Span] | None = None
    columns: list[tuple[Column, Span]] = field(default_factory=list)
    measurement: tuple[Measurement, Span] | None = None
    rules: list[tuple[Rule, RuleSpans]] = field(default_factory=list)
    default: tuple[Rule, RuleSpans] | None = None
    all_declared: bool = True  # no declaration was lost to a syntax error


class RuleFile(NamedTuple):
    """A rule file, read as far as it can be.

    With `diagnostics`, `rules` holds only the sound rules and must never score a row. It is None,
    like `spans`, when the target or the default is unsound.
    """

    source: SourceText
    diagnostics: tuple[Diagnostic, ...]
    rules: RuleSet | None = None
    spans: Spans | None = None
