"""Bagged trees, and the chance that they give each class."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from rulegen.learning.compact.sampling import sampling_rates
from rulegen.trees.bins import Codes
from rulegen.trees.growth import grow
from rulegen.trees.kernels import in_parallel, kernel
from rulegen.trees.nodes import NONE, Floats, Integers
from rulegen.trees.settings import Settings
from rulegen.trees.training import Training
from rulegen.trees.tree import Tree

_GROUPS = 4  # of trees; the same for any number of threads, so that sums are rounded alike
_TREES_A_GROUP = 10
_KEPT_A_GROUP = 4
_ROWS_A_CLASS = 4000  # that one tree sees
_MOST_ROWS = 30_000
_SPLITS_A_CLASS = 1000  # a node with under 1 / this of a class's rows is not split
_MOST_COUNTS = 200_000  # splits x classes in one tree, as long as the classes can still be parted
_COLUMNS_TRIED = 1 / 3
_MOST_COLUMNS_TRIED = 40
_POWERS = (1, 1.5, 2, 3, 4)
_CALIBRATION_ROWS = 5000


@dataclass(frozen=True)
class Forest:
    trees: list[Tree]  # some of them
    gains: list[Floats]  # by column and bin, what all the trees gained by cutting there
    chances: Floats  # [row, class]: from the trees that never saw the row


def grow_forest(training: Training, codes: Codes, trust: float, rng: np.random.Generator) -> Forest:
    """Judge the rows `codes`, which start with the training rows. Less trust needs fewer trees."""
    classes, bin_counts = len(training.labels), training.binned.bin_counts
    size, starts = min(_ROWS_A_CLASS * classes, _MOST_ROWS), bin_counts.cumsum() - bin_counts
    rates = sampling_rates(training, size)
    weights = training.row_weights / rates
    settings = _settings(min(training.rows, size), len(codes), classes)

    def grow_group(rng: np.random.Generator) -> tuple[list[Tree], Floats, Floats]:
        kept: list[Tree] = []
        gains, votes = np.zeros(bin_counts.sum()), np.zeros((codes.shape[1], classes))
        for _ in range(ceil(_TREES_A_GROUP * trust)):
            while not (bag := rng.poisson(rates) * weights).any():
                pass
            seeded = replace(settings, seed=int(rng.integers(1 << 31)))
            tree = grow(replace(training, weights=bag, costs=None), seeded)
            _add_votes(_shares(tree.weights), tree.leaves(codes), bag, votes)
            inner = tree.column != NONE
            places = starts[tree.column[inner]] + tree.nodes["cut"][inner].clip(0)
            np.add.at(gains, places, tree.gains[inner] + 1e-9)
            kept += [tree] * (len(kept) < _KEPT_A_GROUP)
        return kept, gains, votes

    groups = in_parallel(grow_group, rng.spawn(_GROUPS), 300 * training.binned.codes.size)
    trees, gains, votes = groups.pop(0)
    while groups:  # each group's votes are freed once they are added
        more_trees, more_gains, more_votes = groups.pop(0)
        trees += more_trees
        gains += more_gains
        votes += more_votes
    votes[np.arange(training.rows), training.classes] += 1e-6  # for a row that every tree saw
    step = training.rows // _CALIBRATION_ROWS + 1
    rows = slice(0, training.rows, step)
    power = _best_power(votes[rows], training.classes[rows], training.row_weights[rows])
    return Forest(trees, np.split(gains, starts[1:]), _shares(votes**power))


def _settings(rows: int, columns: int, classes: int) -> Settings:
    splits = min(_SPLITS_A_CLASS * classes, max(_MOST_COUNTS // classes, 2 * classes))
    return Settings(
        min_split=max(2, rows // splits),
        columns_per_node=min(ceil(columns * _COLUMNS_TRIED), _MOST_COLUMNS_TRIED),
    )


def _best_power(votes: Floats, classes: Integers, weights: Floats) -> float:
    """Return how much to sharpen the votes: trees disagree even where the labels are certain."""

    def brier_score(power: float) -> float:
        chances = _shares(votes**power)
        misses = (chances**2).sum(axis=1) - 2 * chances[np.arange(len(classes)), classes]
        return float((weights * misses).sum())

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
