"""Reduced-error pruning: keep a subtree only if it beats a leaf on rows that did not grow it."""

from dataclasses import replace

import numpy as np

from rulegen.trees.criteria import TINY
from rulegen.trees.training import Training
from rulegen.trees.tree import Tree

_PARTS = 3  # one is held out


def divide(training: Training, seed: int) -> tuple[Training, Training]:
    """Return the rows to grow on, and the rows held out."""
    is_held_out = training.folds(_PARTS, seed) == _PARTS - 1
    return training.take(np.flatnonzero(~is_held_out)), training.take(np.flatnonzero(is_held_out))


def prune_reduced_error(tree: Tree, held_out: Training) -> Tree:
    """Prune by the held-out rows, and then add them to the nodes, so that all rows set labels."""
    leaves = tree.leaves(held_out.binned.codes)
    totals = tree.totals(leaves, held_out.classes, held_out.weights)
    as_leaf = (totals * tree.label_costs).sum(axis=1)
    as_is = np.zeros(len(tree))
    becomes_leaf = tree.branches == 0
    for level in reversed(tree.levels):
        becomes_leaf[level] |= as_leaf[level] <= as_is[level] * (1 + TINY)
        best = np.where(becomes_leaf[level], as_leaf[level], as_is[level])
        if level[0]:
            np.add.at(as_is, tree.parent[level], best)
    nodes = tree.nodes.copy()
    nodes["rows"] += tree.totals(leaves, held_out.classes, None).sum(axis=1)
    return replace(tree, nodes=nodes, weights=tree.weights + totals).cut_at(becomes_leaf)
