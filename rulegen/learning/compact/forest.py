"""Bagged trees, and the chance that they give each class."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from rulegen.learning.compact.sampling import sampling_rates
from rulegen.trees.bins import Codes
from rulegen.trees.growth import grow
from rulegen.trees.kernels import in_parallel, kernel
from rulegen.trees.nodes import Floats, Integers
from rulegen.trees.settings import Settings
from rulegen.trees.training import Training
from rulegen.trees.tree import Tree

_GROUPS = 4  # of trees; the same for any number of threads, so that sums are rounded alike
_TREES_A_GROUP = 10
_ROWS_A_CLASS = 4000  # that one tree sees
_MOST_ROWS = 30_000
_SPLITS_A_CLASS = 1000  # a node with under 1 / this of a class's rows is not split
_COLUMNS_TRIED = 1 / 3
_MOST_COLUMNS_TRIED = 40
_POWERS = (1, 1.5, 2, 3, 4)
_CALIBRATION_ROWS = 5000


@dataclass(frozen=True)
class Forest:
    trees: list[Tree]
    chances: Floats  # [row, class]: from the trees that never saw the row


def grow_forest(
    training: Training, class_factors: Floats, codes: Codes, rng: np.random.Generator
) -> Forest:
    """Judge the rows `codes`, which start with the training rows.

    The chances are those of unweighted rows: `class_factors` are taken out of the weights.
    """
    classes, columns = len(training.labels), len(codes)
    size = min(_ROWS_A_CLASS * classes, _MOST_ROWS)
    rates = sampling_rates(training, size)
    weights = training.row_weights / rates
    settings = Settings(
        min_split=max(2, min(training.rows, size) // (_SPLITS_A_CLASS * classes)),
        columns_per_node=min(ceil(columns * _COLUMNS_TRIED), _MOST_COLUMNS_TRIED),
    )

    def grow_group(rng: np.random.Generator) -> tuple[list[Tree], Floats]:
        trees: list[Tree] = []
        votes = np.zeros((codes.shape[1], classes))
        while len(trees) < _TREES_A_GROUP:
            bag = rng.poisson(rates) * weights
            if bag.any():
                seeded = replace(settings, seed=int(rng.integers(1 << 31)))
                trees.append(tree := grow(replace(training, weights=bag, costs=None), seeded))
                _add_votes(_shares(tree.weights / class_factors), tree.leaves(codes), bag, votes)
        return trees, votes

    groups = in_parallel(grow_group, rng.spawn(_GROUPS))
    votes = np.sum([votes for _, votes in groups], axis=0)
    votes[np.arange(training.rows), training.classes] += 1e-6  # for a row that every tree saw
    step = training.rows // _CALIBRATION_ROWS + 1
    power = _best_power(votes[: training.rows : step], training.classes[::step])
    return Forest([tree for trees, _ in groups for tree in trees], _shares(votes**power))


def _best_power(votes: Floats, classes: Integers) -> float:
    """Return how much to sharpen the votes: trees disagree even where the labels are certain."""

    def brier_score(power: float) -> float:
        chances = _shares(votes**power)
        return float((chances**2).sum() - 2 * chances[np.arange(len(classes)), classes].sum())

    return min(_POWERS, key=brier_score)


def _shares(weights: Floats) -> Floats:
    shares: Floats = weights / np.einsum("rc->r", weights)[:, None]
    return shares


@kernel
def _add_votes(shares: Floats, leaves: Integers, bag: Floats, votes: Floats) -> None:
    for row in range(len(leaves)):
        if row >= len(bag) or bag[row] == 0:
            for label in range(shares.shape[1]):
                votes[row, label] += shares[leaves[row], label]
