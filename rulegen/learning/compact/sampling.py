"""Choosing rows, so that the work stops growing with the table."""

from dataclasses import replace

import numpy as np

from rulegen.trees.nodes import Floats
from rulegen.trees.training import Training

_LEAST_SHARE = 0.05  # that any class gets, of an equal share of the sample


def sampling_rates(training: Training, size: int) -> Floats:
    """Return each row's chance to be among about `size`, by weight, sparing rare classes."""
    if training.rows <= size:
        return np.ones(training.rows)
    weights, class_rows = training.row_weights, np.bincount(training.classes)
    by_class = 1 / (np.count_nonzero(class_rows) * class_rows[training.classes])
    shares: Floats = np.maximum(weights / weights.sum(), _LEAST_SHARE * by_class)
    return np.minimum(1, size * shares)


def sampled(training: Training, size: int, rng: np.random.Generator) -> Training:
    """Return about `size` rows at most, weighted to stand for all."""
    if training.rows <= size:
        return training
    rates = sampling_rates(training, size)
    rows = np.flatnonzero(rng.random(training.rows) < rates)
    return replace(training.take(rows), weights=training.row_weights[rows] / rates[rows])
