"""How far a share that was counted on few rows may be off."""

from math import sqrt

_Z = 1.959964  # 95% of a normal distribution lies within this many standard deviations


def wilson_interval(right: float, rows: int) -> tuple[float, float]:
    middle = right + _Z**2 / 2
    reach = _Z * sqrt(right * (rows - right) / rows + _Z**2 / 4)
    return max((middle - reach) / (rows + _Z**2), 0), min((middle + reach) / (rows + _Z**2), 1)
