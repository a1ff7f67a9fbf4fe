"""Learn short if-then rules from a table, and compile them to Python, SQL and JSON."""

from importlib import import_module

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


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'rulegen' has no attribute {name!r}")
    return getattr(import_module(f"rulegen.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "__version__"])
