"""From training rows to rules, by the chosen algorithm."""

from rulegen.data.source import Source
from rulegen.learning.material import Material
from rulegen.learning.numbering import numbered
from rulegen.learning.options import COMPACT, Options
from rulegen.progress import stage
from rulegen.rules.model import RuleSet
from rulegen.rules.simplification import simplify_rules
from rulegen.trees.fitting import fit_tree
from rulegen.trees.flattening import describe, seen
from rulegen.trees.training import Training


def fit_and_measure(material: Material, source: Source, options: Options) -> RuleSet:
    with stage("Learning rules"):
        rules = fit_rules(material.training, options, source.name)
    if rules.measurement and not material.is_sample:
        return rules
    if material.is_sample or material.is_streamed:
        from rulegen.engines.operations import measure

        return measure(rules, source)
    return material.measured(rules)


def fit_rules(training: Training, options: Options, source_name: str = "") -> RuleSet:
    """Return the rules. Only a tree's unsimplified ones come measured, on the training rows."""
    if options.algorithm == COMPACT:
        from rulegen.learning.compact.search import compact_rules

        return numbered(
            compact_rules(training, options.seed, options.max_conditions, options.max_rules)
        )
    tree = describe(fit_tree(training, options.tree_settings()), training)
    if not options.simplify:
        return tree.rules(source_name)
    leaves = tree.counted_rules(merged=True)
    return numbered(simplify_rules(leaves, seen(training.binned), are_leaves=True))
