"""`check`: every problem in a rule file, in one run."""

from collections.abc import Iterable
from typing import Any

from rulegen.dsl.diagnostics import Diagnostic
from rulegen.dsl.loader import Rules, read
from rulegen.errors import RulegenError, did_you_mean
from rulegen.progress import stage
from rulegen.review.findings import CODES, Subject
from rulegen.review.logic_checks import CHECKS
from rulegen.review.optional_data import open_optional


def check(
    rules: Rules, data: Any = None, *, ignore: Iterable[str] = (), **reading: Any
) -> list[Diagnostic]:
    """Return the problems of a rule set or a rule file, in the file's order.

    What would stop the file from loading is among them. `data` adds the checks that need rows.
    """
    ignored = _known_codes(ignore)
    file = read(rules)
    found = list(file.diagnostics)
    with open_optional(data, reading) as source, stage(f"Checking {file.source.name}"):
        if file.rules and file.spans:
            subject = Subject(file.rules, file.spans, whole=not file.diagnostics)
            found += [problem for find in CHECKS for problem in find(subject)]
            if source:
                from rulegen.review.data_checks import check_against

                found = _without_echoes(subject, [*found, *check_against(subject, source)])
    shown = (problem for problem in found if problem.code not in ignored)
    return sorted(shown, key=lambda problem: problem.span.start)


def _without_echoes(subject: Subject, found: list[Diagnostic]) -> list[Diagnostic]:
    """Do not also say of a rule that can never decide a row that it decides none of the data."""
    marked = {each.span.start for each in found if each.code in ("contradiction", "shadowed-rule")}
    dead = {
        rule.name.start
        for rule in subject.spans.rules
        if rule.name.start in marked or any(c.whole.start in marked for c in rule.conditions)
    }
    return [each for each in found if not (each.code == "idle-rule" and each.span.start in dead)]


def _known_codes(ignore: Iterable[str]) -> list[str]:
    codes = [ignore] if isinstance(ignore, str) else list(ignore)
    for code in codes:
        if code not in CODES:
            hint = did_you_mean(code, CODES) or f" These can: {', '.join(CODES)}."
            raise RulegenError(f"--ignore: {code!r} is not a code that can be ignored.{hint}")
    return codes
