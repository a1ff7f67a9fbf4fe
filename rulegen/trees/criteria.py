"""What makes a split good.

Each criterion is a measure of a branch's purity, convex in its class shares. A split's score is the
mean purity of its branches, weighted by their sizes, less the purity of the node. `--help` lists
the names, so this file does not import numba.
"""

import math

# Kernels know a criterion by its place here.
CRITERIA = ("gain", "gain-ratio", "gini", "phi", "chi-square", "error")
GAIN, GAIN_RATIO, GINI, PHI, CHI_SQUARE, ERROR = range(len(CRITERIA))

TINY = 1e-12  # rounding error


def add_class(criterion: int, purity: float, p: float, q: float) -> float:
    """Extend a purity, which starts at 0, by a class with share p in the branch, q in the node."""
    if criterion == GINI:  # 1 - gini
        return purity + p * p
    if criterion in (GAIN, GAIN_RATIO):  # -entropy
        return purity + p * math.log2(p) if p > 0 else purity
    if criterion == CHI_SQUARE:  # gives Pearson's statistic / rows
        return purity + p * p / q if q > TINY else purity
    if criterion == PHI:  # over two branches, this is 2 P(left) P(right) sum |p left - p right|
        return purity + abs(p - q)
    return p if p > purity else purity  # 1 - error
