"""`report`: one self-contained page about a rule set on a table."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from os.path import basename
from typing import Any

from jinja2 import Environment

from rulegen import __version__
from rulegen.dsl.loader import Rules, loaded, read
from rulegen.engines.opening import open_source
from rulegen.engines.operations import tally
from rulegen.errors import RulegenError
from rulegen.review import report_figures as figures
from rulegen.review.checking import problems
from rulegen.rules.model import Among, Missing, RuleSet, Value
from rulegen.rules.printing import format_value
from rulegen.scoring.evaluation import Evaluation
from rulegen.targets.compiler import compile
from rulegen.targets.rendering import template_environment


def report(rules: Rules, data: Any, **reading: Any) -> str:
    """Return an HTML page that explains the rules and shows how they do on labelled `data`.

    Every figure is counted afresh. The page holds no row of the data, and loads nothing.
    """
    file = read(rules)
    rule_set = loaded(file)
    with open_source(data, **reading) as source:
        counted = tally([rule_set], source)
        if all(group.actual is None for group in counted):
            target = rule_set.target.name
            raise RulegenError(f"{source.name} has no row with a value for {target!r}.")
        findings = problems(file, source, counted)
        result = Evaluation.from_tally(rule_set, counted, source.name, notes=tuple(source.notes))
    environment = _environment()
    script = compile(rule_set.without_counts(), "javascript")
    script += environment.get_template("form.js").render()
    return environment.get_template("page.html.j2").render(
        rules=rule_set,
        file_name=None if isinstance(rules, RuleSet) else basename(rules),
        result=result,
        steps=figures.steps(rule_set, result),
        colours=figures.colours(result),
        mistakes=result.mistakes(),
        importances=figures.importances(rule_set, counted),
        fields=figures.fields(rule_set),
        findings=findings,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        version=__version__,
    )


@cache
def _environment() -> Environment:
    environment = template_environment("report", autoescape=True)
    environment.filters |= {"thousands": "{:,}".format, "percent": _percent, "shown": _shown}
    environment.tests["set_test"] = lambda condition: isinstance(condition, Among)
    environment.tests["missing_test"] = lambda condition: isinstance(condition, Missing)
    return environment


def _percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    if share in (0, 1):
        return f"{share:.0%}"
    return "<0.1%" if share < 0.0005 else ">99.9%" if share >= 0.9995 else f"{share:.1%}"


def _shown(value: Value) -> str:
    plain = isinstance(value, str) and value.isprintable() and value.strip()
    return str(value) if plain else format_value(value)
