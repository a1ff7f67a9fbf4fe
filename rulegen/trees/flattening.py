"""A tree in the words of the rule language: a condition a branch, and a rule a leaf."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulegen.rules.model import DEFAULT_RULE, Condition, Counts, Rule, RuleSet
from rulegen.rules.regions import Seen
from rulegen.trees.bins import Binned, OrderedBins, ValueBins
from rulegen.trees.conditions import both, cut_conditions, value_conditions
from rulegen.trees.nodes import NONE, Integers
from rulegen.trees.training import Training
from rulegen.trees.tree import Tree


@dataclass(frozen=True, eq=False)
class Described:
    tree: Tree
    training: Training
    conditions: list[Condition | None]  # of the branch into each node; None at the root
    counts: Integers  # [node, class]: the rows that the conditions send there

    @property
    def default(self) -> int:
        """The class of a row that fits no branch."""
        return int(self.tree.label[0])

    def rules(self, source: str) -> RuleSet:
        """Return a rule for each leaf, measured on the training rows."""
        counted = self.counted_rules()
        return counted.with_counts(
            [rule.counts or Counts(0, 0) for rule in counted.all_rules], source
        )

    def counted_rules(self) -> RuleSet:
        """Return the rules with their counts but no checksum, as a step toward simplifying."""
        labels, classes = self.training.labels, self.tree.label.tolist()
        support = self.counts.sum(axis=1).tolist()
        right = self.counts[np.arange(len(classes)), self.tree.label].tolist()
        rules = tuple(
            Rule(f"r{number}", path, labels[classes[leaf]], Counts(support[leaf], right[leaf]))
            for number, (leaf, path) in enumerate(self._paths, 1)
        )
        rest = Counts(0, 0) if rules else Counts(support[0], right[0])
        binned = self.training.binned
        tested = {binned.columns[i].name for i in set(self.tree.column.tolist()) - {NONE}}
        default = Rule(DEFAULT_RULE, (), labels[self.default], rest)
        return RuleSet(self.training.target, binned.declarations(tested), rules, default)

    @cached_property
    def _paths(self) -> list[tuple[int, tuple[Condition, ...]]]:
        """Each leaf that some row can reach, left to right, with one condition a column."""
        first_child, branches = self.tree.first_child.tolist(), self.tree.branches.tolist()
        paths = []
        stack: list[tuple[int, dict[str, Condition]]] = [(0, {})]
        while stack:
            node, path = stack.pop()
            if node and not branches[node]:
                paths.append((node, tuple(path.values())))
            for child in reversed(range(first_child[node], first_child[node] + branches[node])):
                test = self.conditions[child]
                if test and test.column in path:
                    test = both(path[test.column], test)
                if test:
                    stack.append((child, {**path, test.column: test}))
        return paths


def describe(tree: Tree, training: Training) -> Described:
    leaves, spans = tree.trace(training.binned.codes)
    least, greatest = spans.T.tolist()
    conditions: list[Condition | None] = [None] * len(tree)
    inner = np.flatnonzero(tree.branches)
    tests = tree.nodes[["column", "first_child", "missing", "cut", "other"]][inner].tolist()
    known: dict[tuple[int, int], list[Condition]] = {}  # a branch a value reads alike everywhere
    for node, (column, first, missing, cut, other) in zip(inner.tolist(), tests, strict=True):
        bins = training.binned.columns[column]
        if isinstance(bins, OrderedBins):
            # The threshold lies between the rows that really come here, so it sends them as the
            # bins do.
            low = greatest[first] or cut
            high = least[first + 1] if greatest[first + 1] else cut + 1
            branches = cut_conditions(bins, low, high, missing)
        elif other != NONE:
            branches = value_conditions(bins, tree.branch_by_bin(node).tolist(), other)
        elif not (branches := known.get((column, missing), [])):
            branches = value_conditions(bins, tree.branch_by_bin(node).tolist(), other)
            known[column, missing] = branches
        conditions[first : first + len(branches)] = branches
    counts = tree.totals(leaves, training.classes, None).astype(np.int64)
    return Described(tree, training, conditions, counts)


def seen(binned: Binned) -> dict[str, Seen]:
    """Return what the training rows held in each column."""
    return {
        bins.name: Seen(
            frozenset(bins.values + bins.rare) if isinstance(bins, ValueBins) else None,
            bins.has_missing,
        )
        for bins in binned.columns
    }
