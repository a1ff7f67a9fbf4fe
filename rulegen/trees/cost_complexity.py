"""CART's pruning: the subtree with the least error + strength x leaves, at a validated strength."""

import numpy as np

from rulegen.trees.arithmetic import beats
from rulegen.trees.criteria import TINY
from rulegen.trees.growth import grow
from rulegen.trees.kernels import in_parallel, kernel
from rulegen.trees.nodes import NONE, Floats, Integers, Records
from rulegen.trees.settings import Settings
from rulegen.trees.training import Training
from rulegen.trees.tree import Tree

_FOLDS = 10
_FOLDS_OF_MANY_ROWS = 3
_MANY_ROWS = 100_000


def prune_cost_complexity(tree: Tree, training: Training, settings: Settings) -> Tree:
    strengths = collapse_strengths(tree)
    path = np.unique(np.append(strengths, 0.0))
    if len(path) == 1:
        return tree.cut_at(strengths <= 0)
    # Each subtree on the path is best over a range of strengths, and is tried at its middle.
    trials = np.append(np.sqrt(path[:-1]) * np.sqrt(path[1:]), np.inf)
    count = min(_FOLDS if training.rows <= _MANY_ROWS else _FOLDS_OF_MANY_ROWS, training.rows)
    folds = training.folds(count, settings.seed)

    def validate(fold: int) -> Floats:
        grown = grow(training.take(np.flatnonzero(folds != fold)), settings)
        return _held_out_losses(grown, training.take(np.flatnonzero(folds == fold)), trials)

    # A large tree keeps all the cores busy by itself.
    steps = count * training.binned.codes.size * len(tree.levels) if count == _FOLDS else 0
    losses, squares = np.sum(in_parallel(validate, range(count), steps), axis=0)
    best = losses.argmin()
    variance = max(squares[best] - losses[best] ** 2 / training.rows, 0)
    # The smallest tree within one standard error of the best.
    limit = losses[best] + variance**0.5 + TINY * losses.max()
    return tree.cut_at(strengths <= trials[np.flatnonzero(losses <= limit)[-1]])


def collapse_strengths(tree: Tree) -> Floats:
    """Return the least strength at which each node is a leaf or gone; 0 for the leaves.

    Error is a share of the whole weight.
    """
    risks = tree.losses.min(axis=1) / tree.weights[0].sum()
    strengths = np.zeros(len(tree))
    _find_strengths(tree.nodes, risks, strengths, np.empty(len(tree), np.int64))
    return strengths


@kernel
def _find_strengths(nodes: Records, risks: Floats, strengths: Floats, stack: Integers) -> None:
    for top in range(len(nodes) - 1, -1, -1):
        # The strength at which this node ties with its best subtree. That subtree shrinks as the
        # strength grows, so repeat until it stays the same.
        while nodes[top].column != NONE:
            strength, risk, leaves = strengths[top], 0.0, 0
            stack[0], waiting = top, 1
            while waiting:
                waiting -= 1
                at = stack[waiting]
                if at != top and strengths[at] <= strength:
                    risk += risks[at]
                    leaves += 1
                else:
                    for branch in range(nodes[at].branches):
                        stack[waiting] = nodes[at].first_child + branch
                        waiting += 1
            if not beats(risks[top], risk + strength * (leaves - 1)):
                break
            strengths[top] = (risks[top] - risk) / (leaves - 1)
    for at in range(len(nodes)):
        if nodes[at].column != NONE:
            for child in range(nodes[at].first_child, nodes[at].first_child + nodes[at].branches):
                if strengths[child] > strengths[at]:
                    strengths[child] = strengths[at]


def _held_out_losses(tree: Tree, held_out: Training, trials: Floats) -> Floats:
    """Return the sum of the rows' losses at each trial strength, and the sum of their squares."""
    # A node is a leaf from its own strength until its parent's.
    start = trials.searchsorted(collapse_strengths(tree))
    end = np.append(len(trials), start[tree.parent[1:]])
    leaves = tree.leaves(held_out.binned.codes)
    sums = []
    for power in (1, 2):
        weights = None if held_out.weights is None else held_out.weights**power
        if power == 1 or weights is not None:
            totals = tree.totals(leaves, held_out.classes, weights)
        losses = (totals * tree.label_costs**power).sum(axis=1)
        steps = np.bincount(start, losses, len(trials) + 1)
        steps -= np.bincount(end, losses, len(trials) + 1)
        sums.append(steps.cumsum()[:-1])
    return np.array(sums)
