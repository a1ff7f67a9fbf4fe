"""A tree's nodes as flat records, and the way a row takes through them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulegen.trees.bins import MISSING_BIN, Codes
from rulegen.trees.kernels import kernel, signed, subroutine, unsigned

Records = NDArray[Any]
Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]

NONE = -1

NODE = np.dtype(
    [
        ("column", np.int32),  # NONE in a leaf
        ("first_child", np.int32),  # children are adjacent, and come after their parent
        ("branches", np.int32),
        ("missing", np.int32),  # the branch that takes missing values
        ("cut", np.int32),  # ordered bins: the last one that takes branch 0
        ("routes", np.int32),  # text: where its branch for each bin starts in `routes`; else NONE
        ("other", np.int32),  # text in two branches: the one that takes unseen values; else NONE
        ("missing_learned", np.int32),  # whether the score chose `missing`
        ("rows", np.float64),
        ("share", np.float64),  # of the parent's weight, among rows whose value is known
    ]
)

# A row is shared among branches only down to this part of it, which bounds the work.
_LEAST_FRAGMENT = 1 / 64


@subroutine
def branch_of(node: Any, routes: Integers, code: int) -> int:
    if code == MISSING_BIN:
        return signed(node.missing)
    if node.routes == NONE:
        return signed(code > node.cut)
    return signed(routes[node.routes + code])


@subroutine
def sole_branch(nodes: Records, node: Any, row: int, share: float) -> int:
    """Return NONE if a fragment with a missing value is large enough to be shared further.

    A smaller one goes whole to one branch, drawn so that each branch gets its share of them.
    """
    if share >= _LEAST_FRAGMENT * node.branches:
        return NONE
    ticket = ((row + 1) * (node.column * 1021 + node.cut + 2) * 0x9E3779B9 & 0xFFFFFFFF) / 2**32
    for branch in range(node.branches):
        ticket -= nodes[node.first_child + branch].share
        if ticket < 0:
            return branch
    return signed(node.missing)


@kernel
def find_leaves(
    nodes: Records,
    routes: Integers,
    codes: Codes,
    start: int,
    end: int,
    leaves: Integers,
    moving: Integers,
    spans: Integers,
) -> None:
    """Move some rows from the root to their leaves.

    Unless `spans` is empty, widen each node's span to the bins that its rows came in by.
    """
    for block in range(start, end, len(moving)):
        count = end - block if end - block < len(moving) else len(moving)
        for i in range(count):
            moving[i], leaves[block + i] = block + i, 0
        # Rows step down together, so that none waits for its own last step.
        while count and nodes[0].column != NONE:
            before, count = unsigned(count), 0
            for i in range(before):
                row = moving[i]
                node = nodes[unsigned(leaves[row])]
                code = signed(codes[unsigned(node.column), row])
                child = unsigned(node.first_child + branch_of(node, routes, code))
                leaves[row], moving[unsigned(count)] = child, row
                count += nodes[child].column != NONE
                if len(spans) and code != MISSING_BIN:
                    if code < spans[child, 0]:
                        spans[child, 0] = code
                    if code > spans[child, 1]:
                        spans[child, 1] = code
