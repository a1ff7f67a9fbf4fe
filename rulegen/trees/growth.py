"""Growing a tree, with a large one shared among threads."""

from dataclasses import replace
from functools import partial

import numpy as np

from rulegen.errors import RulegenError
from rulegen.trees.grower import Grower, Part
from rulegen.trees.histograms import FILLED_TOGETHER, Members, Rows, fill_kernel, root_members
from rulegen.trees.kernels import TASKS, in_parallel
from rulegen.trees.settings import Settings
from rulegen.trees.training import Training
from rulegen.trees.tree import Tree

_TASK_CELLS = 1 << 18  # a subtree over fewer binned cells is not worth dividing
_CACHED_CELLS = 1 << 21
_SHARED_LEVELS = 8  # a tree that only peels off a few rows at a time is not worth dividing further


def grow(training: Training, settings: Settings) -> Tree:
    """Grow a tree as far as the settings allow, without pruning it."""
    members = root_members(training, settings)
    if not len(members.rows):
        raise RulegenError("there are no rows to learn from.")
    grower = Grower.of(training, settings)
    root = grower.root(members)
    small = max(len(members.rows) // TASKS, _TASK_CELLS // max(len(grower.bin_counts), 1))
    if len(members.rows) <= small or settings.max_nodes or settings.columns_per_node:
        tree = grower.run(root).tree
    else:
        tree = _grow_in_parallel(grower, root, small)
    if training.costs is None:
        return tree
    return replace(tree, weights=tree.weights / training.class_factors, costs=training.costs)


def _grow_in_parallel(grower: Grower, root: Part, small: int) -> Tree:
    """Split the top a level at a time, and then grow each small part on one thread."""
    [root] = _with_histograms(grower, [root])
    tree, parts = grower.split(root)
    parts = _inherit(grower, [root], [parts])
    for _ in range(_SHARED_LEVELS):
        large = [part for part in parts if len(part.members.rows) > small]
        parts = [part for part in parts if len(part.members.rows) <= small]
        splits = in_parallel(grower.split, large)
        families, count = [], len(tree)
        for stump, children in splits:
            families.append([child._replace(node=child.node + count - 1) for child in children])
            count += len(stump) - 1
        tree = tree.grafted([part.node for part in large], [stump for stump, _ in splits])
        parts += _inherit(grower, large, families)
    parts.sort(key=lambda part: -len(part.members.rows))
    subtrees = in_parallel(partial(_grow_part, grower), parts)
    return tree.grafted([part.node for part in parts], subtrees)


def _grow_part(grower: Grower, part: Part) -> Tree:
    """Grow a subtree, on a copy of its rows if they lie too far apart to stay in the cache."""
    rows, shares = part.members
    codes, classes, weights = grower.data
    if codes.size > _CACHED_CELLS and not len(shares):
        own = Rows(
            codes.take(rows, axis=1), classes[rows], weights[rows] if len(weights) else weights
        )
        grower = replace(grower, data=own)
        part = part._replace(members=Members(np.arange(len(rows), dtype=np.uint32), shares))
    return grower.run(part).tree


def _inherit(grower: Grower, parents: list[Part], families: list[list[Part]]) -> list[Part]:
    """Return the children. Of two, the larger gets its histogram by subtraction."""
    pairs = [
        (parent.histogram, sorted(family, key=lambda child: len(child.members.rows)))
        for parent, family in zip(parents, families, strict=True)
        if len(family) == 2 and parent.histogram is not None
    ]
    filled = {}
    smaller = _with_histograms(grower, [family[0] for _, family in pairs])
    for (whole, (_, large)), small in zip(pairs, smaller, strict=True):
        assert small.histogram is not None
        filled[small.node] = small
        filled[large.node] = large._replace(histogram=whole - small.histogram)
    return [filled.get(child.node, child) for family in families for child in family]


def _with_histograms(grower: Grower, parts: list[Part]) -> list[Part]:
    if not grower.layout.slots:
        return parts
    offsets, columns = grower.layout.offsets, len(grower.bin_counts)
    order, step = np.arange(columns), min(FILLED_TOGETHER, -(-columns // 2))
    histograms = [np.zeros((offsets[-1], grower.classes + 1)) for _ in parts]

    def fill(task: tuple[int, int]) -> None:
        index, first = task
        members, last = parts[index].members, min(first + step, columns)
        span = members, 0, len(members.rows)
        fill_kernel(grower.data, *span, order, offsets, first, last, histograms[index], 0, 1.0)

    in_parallel(fill, [(i, first) for i in range(len(parts)) for first in range(0, columns, step)])
    return [part._replace(histogram=each) for part, each in zip(parts, histograms, strict=True)]
