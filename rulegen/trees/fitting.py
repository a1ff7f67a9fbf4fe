"""Growing a tree and pruning it."""

from dataclasses import replace

import numpy as np

from rulegen.trees.cost_complexity import prune_cost_complexity
from rulegen.trees.criteria import TINY
from rulegen.trees.growth import grow
from rulegen.trees.pessimistic import prune_pessimistic
from rulegen.trees.reduced_error import divide, prune_reduced_error
from rulegen.trees.settings import Settings
from rulegen.trees.training import Training
from rulegen.trees.tree import Tree

_EXTREME = 1e50  # weights are squared and summed, which must not overflow


def fit_tree(training: Training, settings: Settings) -> Tree:
    return grown_and_pruned(training, settings)[1]


def grown_and_pruned(training: Training, settings: Settings) -> tuple[Tree, Tree]:
    growing, held_out = _divide(training, settings)
    tree = grow(growing, settings)
    if held_out is not None:
        return tree, prune_reduced_error(tree, held_out)
    if settings.prune == "none" or len(tree) == 1:
        return tree, tree
    prune = prune_pessimistic if settings.prune == "pessimistic" else prune_cost_complexity
    return tree, prune(tree, growing, settings)


def growing_rows(training: Training, settings: Settings) -> Training:
    return _divide(training, settings)[0]


def _divide(training: Training, settings: Settings) -> tuple[Training, Training | None]:
    weights = training.weights
    if weights is not None and weights.any() and not 1 / _EXTREME < weights.max() < _EXTREME:
        weights = weights / weights.max()
        training = replace(training, weights=weights)
    if weights is not None and not weights.all():
        training = training.take(np.flatnonzero(weights))  # or a fold might weigh nothing
    if training.weights is not None:
        # A branch is weighed by subtraction, in which a row this light would be rounded away.
        least = TINY * training.weights.sum() / training.class_factors[training.classes]
        training = replace(training, weights=np.maximum(training.weights, least))
    return (
        divide(training, settings.seed) if settings.prune == "reduced-error" else (training, None)
    )
