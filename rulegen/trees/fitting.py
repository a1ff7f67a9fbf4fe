"""Growing a tree and pruning it."""

import numpy as np

from rulegen.trees.cost_complexity import prune_cost_complexity
from rulegen.trees.growth import grow
from rulegen.trees.pessimistic import prune_pessimistic
from rulegen.trees.reduced_error import fit_reduced_error
from rulegen.trees.settings import Settings
from rulegen.trees.training import Training
from rulegen.trees.tree import Tree


def fit_tree(training: Training, settings: Settings) -> Tree:
    if training.weights is not None and not training.weights.all():
        training = training.take(np.flatnonzero(training.weights))  # or a fold might weigh nothing
    if settings.prune == "reduced-error":
        return fit_reduced_error(training, settings)
    tree = grow(training, settings)
    if settings.prune == "none" or len(tree) == 1:
        return tree
    prune = prune_pessimistic if settings.prune == "pessimistic" else prune_cost_complexity
    return prune(tree, training, settings)
