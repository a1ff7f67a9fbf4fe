"""The checks that hold a rule file against a table."""

from collections.abc import Iterator
from math import sqrt

from rulegen.data.source import Source
from rulegen.dsl.diagnostics import Diagnostic, brief
from rulegen.engines.operations import tally
from rulegen.errors import RulegenError, nearest
from rulegen.review.findings import Subject, named
from rulegen.review.optional_data import has_column
from rulegen.review.unseen_values import find_unseen, suggest
from rulegen.rules.checksum import is_stale
from rulegen.rules.model import Among, Counts
from rulegen.rules.printing import format_name, format_value
from rulegen.scoring.tally import Tally, rule_counts

# A confidence has drifted if it moved by this share and by this many standard errors. The second
# pair lets a handful of rows speak when nearly all of them disagree with the file.
_DRIFTS = ((0.05, 3.0), (0.5, 2.0))


def check_against(subject: Subject, source: Source) -> Iterator[Diagnostic]:
    rules = subject.rules
    absent = [column.name for column in rules.tested_columns if not has_column(source, column.name)]
    yield from (_absent_column(subject, name, source) for name in absent)
    counted = Tally()
    if subject.whole and not absent:
        counted = tally([rules], source, labelled=has_column(source, rules.target.name))
        if not counted:
            raise RulegenError(f"{source.name} has no rows to check the rules against.")
    yield from _unseen_values(subject, source, absent)
    for find in _ROW_CHECKS if counted else ():
        yield from find(subject, counted, source.name)


def _absent_column(subject: Subject, name: str, source: Source) -> Diagnostic:
    near = nearest(name, source.column_names)
    return Diagnostic(
        "absent-column",
        f"{source.name} has no column {brief(format_name(name))}",
        subject.spans.columns[name],
        f"Did you mean {brief(format_name(near))}?" if near else "Rules cannot score without it.",
    )


def _unseen_values(subject: Subject, source: Source, absent: list[str]) -> Iterator[Diagnostic]:
    uses = [
        (condition.column, value, span)
        for rule, spans in zip(subject.rules.all_rules, subject.spans.rules, strict=True)
        for condition, where in zip(rule.conditions, spans.conditions, strict=True)
        if isinstance(condition, Among) and condition.column not in absent
        for value, span in zip(condition.values, where.values, strict=True)
    ]
    unseen = find_unseen(source, subject.rules.types, ((name, value) for name, value, _ in uses))
    for column, value, span in uses:
        if (column, value) in unseen:
            name, shown = brief(format_name(column)), brief(format_value(value))
            message = f"{name} is never {shown} in {source.name}"
            yield Diagnostic("unseen-value", message, span, unseen[column, value])


def _unseen_labels(subject: Subject, counted: Tally, source: str) -> Iterator[Diagnostic]:
    actual = sorted({group.actual for group in counted if group.actual is not None})
    given = {rule.label for rule in subject.rules.all_rules} if actual else set()
    advice = {label: suggest(label, actual) for label in given.difference(actual)}
    target = brief(format_name(subject.rules.target.name))
    for rule, spans in zip(subject.rules.all_rules, subject.spans.rules, strict=True):
        if rule.label in advice:
            message = f"{target} is never {brief(format_value(rule.label))} in {source}"
            yield Diagnostic("unseen-label", message, spans.label, advice[rule.label])


def _idle_rules(subject: Subject, counted: Tally, source: str) -> Iterator[Diagnostic]:
    busy = {group.deciders[0] for group in counted}
    for number, rule in enumerate(subject.rules.rules):
        if number not in busy:
            message = f"{named(rule)} decides no row of {source}"
            advice = "Look at its conditions and its place, unless the data just lacks such rows."
            yield Diagnostic("idle-rule", message, subject.spans.rules[number].name, advice)


def _drifted_confidence(subject: Subject, counted: Tally, source: str) -> Iterator[Diagnostic]:
    rules = subject.rules
    if is_stale(rules):
        return
    recounts = rule_counts(rules, counted)
    for rule, spans, now in zip(rules.all_rules, subject.spans.rules, recounts, strict=True):
        if rule.counts and _has_drifted(rule.counts, now):
            yield Diagnostic(
                "confidence-drift",
                f"{named(rule)} is right on {now.right / now.support:.1%} of its {now.support:,} "
                f"rows in {source}, but the file records {rule.confidence:.1%}",
                spans.counts or spans.name,
                "If the data has changed, learn again, or recount with `rulegen measure`.",
            )


_ROW_CHECKS = (_unseen_labels, _idle_rules, _drifted_confidence)


def _has_drifted(then: Counts, now: Counts) -> bool:
    """A two-proportion z-test, with a least gap so that large tables do not flag trifles."""
    if not (then.support and now.support):
        return False
    gap = abs(then.right / then.support - now.right / now.support)
    pooled = (then.right + now.right) / (then.support + now.support)
    error = sqrt(pooled * (1 - pooled) * (1 / then.support + 1 / now.support))
    return any(gap >= least and gap >= errors * error for least, errors in _DRIFTS)
