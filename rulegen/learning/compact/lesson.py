"""What each decision costs, for the search: the true labels, tempered by a forest's opinion.

Weights, class balancing and misclassification costs all end here, as losses. One wrong row of
average weight loses 1.
"""

from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from rulegen.learning.compact.forest import grow_forest
from rulegen.learning.compact.invention import invent
from rulegen.learning.compact.sampling import sampled
from rulegen.trees.bins import Codes
from rulegen.trees.nodes import Floats
from rulegen.trees.training import Training
from rulegen.trees.tree import Tree

_MOST_ROWS = 200_000
_MOST_LOSSES = 20_000_000  # rows x classes
_SOFTNESS = 0.5  # the forest's share in a real row's losses
_SOFT_ROWS_A_CLASS = 25_000  # with more, the labels tell what no tree has seen
_AMPLE_ROWS_A_CLASS = 2500  # smaller tables get invented rows
_MOST_AMPLE_ROWS = 80_000
_INVENTED_A_ROW = 10
_INVENTED_WEIGHT = 3.0  # of all invented rows to all real ones, in the smallest tables
_TRUSTED_ROWS = 100  # with fewer, the forest can hardly tell noise from signal
_RARE_CLASS_TILT = 0.1


@dataclass(frozen=True)
class Lesson:
    training: Training  # the real rows
    trees: list[Tree]
    gains: list[Floats]  # the forest's, by column and bin
    codes: Codes  # the real rows, then the invented ones
    losses: Floats  # [row, class]
    true_losses: Floats  # [real row, class]
    errors: Floats  # by real row, what the forest loses on it
    trust: float  # in the forest, from 0 to 1
    outgrown: float  # the part of the forest's share that goes back to the labels


def prepare_lesson(training: Training, rng: np.random.Generator) -> Lesson:
    training = _normalised(training, rng)
    rows, classes, weights = training.rows, len(training.labels), training.row_weights
    costs = _scaled_costs(training)

    ample = min(_AMPLE_ROWS_A_CLASS * classes, _MOST_AMPLE_ROWS, _MOST_LOSSES // classes)
    invented = min(ample, _INVENTED_A_ROW * rows) if rows < ample else 0
    models = np.resize(rng.permutation(rows), invented)
    codes = training.binned.codes
    if invented:
        codes = np.hstack([codes, invent(training.binned, models, rng)])
    trust = min(1.0, rows / _TRUSTED_ROWS)
    forest = grow_forest(training, codes, trust, rng)
    losses = np.einsum("ra,ap->rp", forest.chances, costs)
    true_losses = weights[:, None] * costs[training.classes]
    errors = true_losses[np.arange(rows), losses[:rows].argmin(axis=1)]

    outgrown = max(0.0, 1 - sqrt(_SOFT_ROWS_A_CLASS * classes / rows))
    softness = _SOFTNESS * trust**2 * (1 - outgrown)
    invented_share = _INVENTED_WEIGHT * trust**2 * max(0.0, 1 - rows / ample)
    losses[:rows] *= weights[:, None] * softness
    losses[:rows] += true_losses * (1 - softness)
    losses[rows:] *= weights[models, None] * invented_share * rows / max(invented, 1)
    losses /= 1 + invented_share
    return Lesson(
        training, forest.trees, forest.gains, codes, losses, true_losses, errors, trust, outgrown
    )


def _scaled_costs(training: Training) -> Floats:
    """Return costs by which the average error loses 1, or more if a few dear ones dwarf the rest.

    The best default never loses less than it would without costs, or no rule could earn its price.
    """
    weights, plain = training.class_weights, 1 - np.eye(len(training.labels))
    if training.costs is None:
        return plain
    usual, given = weights @ plain, weights @ training.costs
    by_mean = usual.sum() / (given.sum() or 1)
    by_best = usual.min() / given.min() if given.min() else 0
    # One error that outweighs all others together is as good as forbidden.
    return (training.costs * float(max(by_mean, by_best))).clip(max=float(usual.sum()))


def _normalised(training: Training, rng: np.random.Generator) -> Training:
    """Return no more rows than the search needs, with weights that average 1."""
    if training.weights is None and training.costs is None:
        # This costs next to no accuracy, and settles close calls for the rarer class.
        tilts = training.class_weights.clip(1) ** -_RARE_CLASS_TILT
        training = replace(training, weights=tilts[training.classes])
    elif not training.row_weights.all():
        training = training.take(np.flatnonzero(training.row_weights))
    training = sampled(training, min(_MOST_ROWS, _MOST_LOSSES // len(training.labels)), rng)
    return replace(training, weights=training.row_weights / training.row_weights.mean())
