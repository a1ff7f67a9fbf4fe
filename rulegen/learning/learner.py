"""`learn`: from a table to measured rules."""

import sys
from typing import Any

from rulegen.engines.opening import open_source
from rulegen.learning.fitting import fit_and_measure
from rulegen.learning.gathering import gather, row_budget
from rulegen.learning.options import split_options
from rulegen.rules.model import RuleSet


def learn(
    data: Any,
    target: str,
    *,
    sample: int | str | None = None,
    folds: int | None = None,
    test: Any = None,
    test_table: str | None = None,
    test_query: str | None = None,
    tradeoff: bool = False,
    verbose: bool = False,
    **keywords: Any,
) -> RuleSet:
    """Learn rules that predict the column `target`, with their support and confidence on `data`.

    The keywords are the options of the `learn` command, such as `algorithm="c45", max_depth=4`.
    Nothing is estimated or printed unless `folds`, a test, `tradeoff` or `verbose` asks for it;
    then the command's summary goes to standard error.
    """
    tests = {"test": test, "test_table": test_table, "test_query": test_query}
    if folds or tradeoff or verbose or any(given is not None for given in tests.values()):
        from rulegen.learning.study import study

        rules, summary = study(
            data, target, sample=sample, folds=folds, tradeoff=tradeoff, **tests, **keywords
        )
        print(*summary, sep="\n", file=sys.stderr)
        return rules
    options, reading = split_options(keywords)
    budget = row_budget(sample, data)
    with open_source(data, **reading) as source:
        return fit_and_measure(gather(data, source, target, options, budget), source, options)
