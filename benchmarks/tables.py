"""Seeded tables of any shape."""

import numpy as np
import pandas as pd


def synthetic(
    rows: int,
    numbers: int = 20,
    texts: int = 0,
    classes: int = 2,
    levels: int = 8,
    missing: float = 0.0,
    seed: int = 0,
) -> pd.DataFrame:
    """Return columns `x0…` and `t0…`, and a noisy, non-linear `label` that depends on some."""
    rng = np.random.default_rng(seed)
    columns: dict[str, object] = {}
    signals = []
    for index in range(numbers):
        values = rng.normal(size=rows)
        signals += [values.copy()] if index < 6 else []
        values[rng.random(rows) < missing] = np.nan
        columns[f"x{index}"] = values
    names = np.array([f"v{level}" for level in range(levels)] + [None], dtype=object)
    for index in range(texts):
        codes = rng.integers(levels, size=rows)
        signals += [rng.normal(size=levels)[codes]] if index < 2 else []
        columns[f"t{index}"] = names[np.where(rng.random(rows) < missing, levels, codes)]
    score = signals[0] * signals[-1] + 0.5 * rng.normal(size=rows)
    for rank, signal in enumerate(signals):
        score += (np.abs(signal) if rank % 3 == 2 else signal) * 2 / (rank + 1)
    edges = np.quantile(score, np.linspace(0, 1, classes + 1)[1:-1])
    labels = np.array([f"c{label}" for label in range(classes)], dtype=object)
    return pd.DataFrame(columns | {"label": labels[np.searchsorted(edges, score)]})
