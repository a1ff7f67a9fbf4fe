"""From training rows to unmeasured rules, by the chosen algorithm."""

from dataclasses import replace

from rulegen.learning.options import COMPACT, Options
from rulegen.rules.model import RuleSet
from rulegen.rules.simplification import simplify_rules
from rulegen.trees.fitting import fit_tree
from rulegen.trees.flattening import describe, seen
from rulegen.trees.training import Training


def fit_rules(training: Training, options: Options) -> RuleSet:
    if options.algorithm == COMPACT:
        from rulegen.learning.compact.search import compact_rules

        return compact_rules(
            training,
            seed=options.seed,
            max_rules=options.max_rules,
            max_conditions=options.max_conditions,
        )
    rules = describe(fit_tree(training, options.tree_settings()), training).counted_rules()
    if not options.simplify:
        return rules.without_counts()
    rules = simplify_rules(rules, seen(training.binned))
    numbered = (replace(rule, name=f"r{place}") for place, rule in enumerate(rules.rules, 1))
    return replace(rules, rules=tuple(numbered))
