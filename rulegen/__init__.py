"""Learn short if-then rules from a table, and compile them to Python, SQL, JavaScript and JSON."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Each name loads on first use, so that work on rule files never waits for pandas or numba.
_HOMES = {
    "RuleClassifier": "learning.estimator",
    "RuleSet": "rules.model",
    "RulegenError": "errors",
    "check": "review.checking",
    "compile": "targets.compiler",
    "diff": "review.differences",
    "evaluate": "engines.operations",
    "from_sklearn": "learning.sklearn_trees",
    "learn": "learning.learner",
    "load": "dsl.loader",
    "measure": "engines.operations",
    "parse": "dsl.loader",
    "predict": "engines.operations",
    "report": "review.reporting",
    "simplify": "review.simplifying",
    "tree": "review.tree_view",
    "verify": "review.verification",
}

if TYPE_CHECKING:
    from rulegen.dsl.loader import load as load
    from rulegen.dsl.loader import parse as parse
    from rulegen.engines.operations import evaluate as evaluate
    from rulegen.engines.operations import measure as measure
    from rulegen.engines.operations import predict as predict
    from rulegen.errors import RulegenError as RulegenError
    from rulegen.learning.estimator import RuleClassifier as RuleClassifier
    from rulegen.learning.learner import learn as learn
    from rulegen.learning.sklearn_trees import from_sklearn as from_sklearn
    from rulegen.review.checking import check as check
    from rulegen.review.differences import diff as diff
    from rulegen.review.reporting import report as report
    from rulegen.review.simplifying import simplify as simplify
    from rulegen.review.tree_view import tree as tree
    from rulegen.review.verification import verify as verify
    from rulegen.rules.model import RuleSet as RuleSet
    from rulegen.targets.compiler import compile as compile
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'rulegen' has no attribute {name!r}")
        return getattr(import_module(f"rulegen.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    # help() and inspect load all that is listed, which fails if an extra is not installed.
    absent = set() if find_spec("sklearn") else {"RuleClassifier"}
    return sorted({*_HOMES, "__version__"} - absent)
