"""Growing a tree: the builder's memory, and the sharing of a large tree among threads."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rulegen.errors import RulegenError
from rulegen.trees.bins import FEW_VALUES
from rulegen.trees.builder import OUT_OF_ROOM, Layout, Limits, Workspace, build
from rulegen.trees.histograms import GROUP, Members, Rows, fill_kernel, root_members, splitting_rows
from rulegen.trees.kernels import in_parallel
from rulegen.trees.nodes import NODE, NONE, Floats, Integers
from rulegen.trees.search import (
    CLASSES,
    FINDING,
    ROW_DUST,
    Method,
    column_kinds,
    make_method,
    make_scratch,
)
from rulegen.trees.settings import Settings
from rulegen.trees.splitting import PENDING, Findings
from rulegen.trees.training import Training
from rulegen.trees.tree import Tree

_UNLIMITED = 1 << 40
_STORED_CELLS = 1 << 21  # of all the histograms that one thread stores
_PASSING_CELLS = 1 << 18
_TASK_CELLS = 1 << 18  # a subtree over fewer binned cells is not worth dividing
_TASKS = 8  # the same for any number of threads, so that sums are rounded alike
_BAGGED_VALUES = 4  # a tree on random columns tries every partition of only so many values


def grow(training: Training, settings: Settings) -> Tree:
    """Grow a tree as far as the settings allow, without pruning it."""
    data, members = splitting_rows(training), root_members(training, settings)
    if not len(members.rows):
        raise RulegenError("There are no rows to learn from.")
    grower = _Grower.of(training, settings, data)
    root = grower.root(members)
    small = max(len(members.rows) // _TASKS, _TASK_CELLS // max(len(data.codes), 1))
    if len(members.rows) <= small or settings.max_nodes or settings.columns_per_node:
        tree, _ = grower.grow(root)
    else:
        tree = grower.grow_in_parallel(root, small)
    return replace(tree, weights=tree.weights / training.class_factors, costs=training.costs)


class _Part(NamedTuple):
    """A leaf that is yet to be grown."""

    node: int
    depth: int
    members: Members
    rows: float
    weights: Floats  # by class
    squares: float
    histogram: Floats | None = None


@dataclass(frozen=True)
class _Grower:
    data: Rows
    classes: int
    method: Method
    limits: Limits
    layout: Layout
    bin_counts: Integers

    @staticmethod
    def of(training: Training, settings: Settings, data: Rows) -> "_Grower":
        counts, classes = training.binned.bin_counts, len(training.labels)
        columns, widest = len(counts), int(counts.max(initial=1))
        tried = min(settings.columns_per_node or columns, columns)
        offsets = np.concatenate(((0,), counts.cumsum()))
        stored = int(offsets[-1]) * (classes + 1)
        group = max(1, min(GROUP, tried, _PASSING_CELLS // (widest * (classes + 1))))
        layout = Layout(
            column_kinds(training.binned),
            offsets,
            np.arange(columns) % group * widest,
            group,
            slots=min(_STORED_CELLS // stored, training.rows.bit_length())
            if 0 < tried == columns
            else 0,
            large=stored // max(columns, 1) + 1,
        )
        limits = Limits(
            _UNLIMITED if settings.max_depth is None else min(int(settings.max_depth), _UNLIMITED),
            max(settings.min_split, 2 * settings.min_leaf) - ROW_DUST,
            float(settings.min_gain),
            int(settings.max_nodes or _UNLIMITED),
            int(tried),
            int(settings.seed) * 0x9E3779B97F4A7C15 % (1 << 63),
        )
        method = make_method(settings, FEW_VALUES if tried == columns else _BAGGED_VALUES)
        return _Grower(data, classes, method, limits, layout, counts)

    def root(self, members: Members) -> _Part:
        weights = self.data.weights
        rows = len(members.rows)
        by_class = np.bincount(self.data.classes, weights if len(weights) else None, self.classes)
        squares = np.square(weights).sum() if len(weights) else rows
        return _Part(0, 0, members, rows, by_class, squares)

    def grow(self, part: _Part, one_split: bool = False) -> tuple[Tree, list[_Part]]:
        """Grow a part fully, or by one split and return its children too."""
        room = 1
        while (grown := self._try(part, one_split, room)) is None:
            room *= 4
        return grown

    def grow_in_parallel(self, root: _Part, small: int) -> Tree:
        """Split the top a level at a time, and then grow each small part on one thread."""
        tree, _ = self.grow(root._replace(depth=self.limits.depth))
        large, rest = self._with_histograms([root]), []
        while large:
            splits = in_parallel(partial(self.grow, one_split=True), large)
            count = len(tree)
            tree = tree.grafted([part.node for part in large], [stump for stump, _ in splits])
            families = []
            for stump, children in splits:
                children.sort(key=lambda child: -len(child.members.rows))
                families.append([child._replace(node=child.node + count - 1) for child in children])
                count += len(stump) - 1
            parts = self._inherit(large, families)
            large = [part for part in parts if len(part.members.rows) > small]
            rest += [part for part in parts if len(part.members.rows) <= small]
        rest.sort(key=lambda part: -len(part.members.rows))
        subtrees = [subtree for subtree, _ in in_parallel(self.grow, rest)]
        return tree.grafted([part.node for part in rest], subtrees)

    def _inherit(self, parents: list[_Part], families: list[list[_Part]]) -> list[_Part]:
        """Return the children. Of two, the larger gets its histogram by subtraction."""
        pairs = [
            (parent.histogram, *family)
            for parent, family in zip(parents, families, strict=True)
            if len(family) == 2 and parent.histogram is not None
        ]
        smaller = self._with_histograms([small for _, _, small in pairs])
        larger = [
            large._replace(histogram=whole - small.histogram)
            for (whole, large, _), small in zip(pairs, smaller, strict=True)
        ]
        filled = {part.node: part for part in smaller + larger}
        return [filled.get(child.node, child) for family in families for child in family]

    def _with_histograms(self, parts: list[_Part]) -> list[_Part]:
        if not self.layout.slots:
            return parts
        offsets, columns = self.layout.offsets, len(self.layout.kinds)
        order = np.arange(columns)
        parts = [p._replace(histogram=np.zeros((offsets[-1], self.classes + 1))) for p in parts]

        def fill(task: tuple[_Part, int]) -> None:
            part, first = task
            assert part.histogram is not None
            last, end = min(first + step, columns), len(part.members.rows)
            fill_kernel(
                self.data, part.members, 0, end, order, offsets, first, last, part.histogram, 0, 1.0
            )

        step = min(GROUP, -(-columns // 4))
        in_parallel(fill, [(part, first) for part in parts for first in range(0, columns, step)])
        return parts

    def _try(self, part: _Part, one_split: bool, room: int) -> tuple[Tree, list[_Part]] | None:
        """Run the builder, unless `room` times the usual memory proves too little."""
        layout, size, classes = self.layout, len(part.members.rows), self.classes
        columns, widest = len(layout.kinds), int(self.bin_counts.max(initial=1))
        depth = self.limits.depth - part.depth
        limits = self.limits._replace(depth=min(depth, 1) if one_split else depth)
        if one_split:
            layout = layout._replace(slots=min(layout.slots, 1))
        stored = int(layout.offsets[-1])

        is_shared = len(part.members.shares) > 0
        half = (3 * size + widest) * room if is_shared else size
        members = Members(np.empty(2 * half, np.uint32), np.empty(2 * half * is_shared))
        members.rows[:size] = part.members.rows
        members.shares[:size] = part.members.shares
        node_room = min(min(2 * size, 1 << 16) * room + 2 * widest, limits.nodes)
        nodes, weights = np.empty(node_room, NODE), np.empty((node_room, classes))
        nodes[0] = (NONE, 0, 0, 0, 0, NONE, NONE, 0, part.rows, 1.0)
        weights[0] = part.weights
        routes = np.empty(64 * node_room * room, np.int16)

        work = Workspace(
            np.zeros((layout.slots * stored + layout.group * widest, classes + 1)),
            np.arange(columns),
            np.empty(CLASSES + classes, np.int64),
            np.zeros(widest // 62 + 4, np.int64),
            np.empty(2 * half, np.int16),
            np.empty(node_room + 1, PENDING),
            np.empty(widest, PENDING),
        )
        work.stack[0] = (0, 0, size, 0, part.squares, NONE if part.histogram is None else 0, NONE)
        if part.histogram is not None:
            work.histograms[:stored] = part.histogram
        findings = Findings(
            np.empty(columns, FINDING),
            np.empty(stored, np.int8),
            np.empty((columns, classes), np.int64),
        )
        scratch = make_scratch(min(widest, size + 1), classes)
        count, routed = build(
            self.data,
            members,
            self.method,
            limits,
            layout,
            work,
            scratch,
            findings,
            nodes,
            weights,
            routes,
            one_split,
        )
        if count == OUT_OF_ROOM:
            return None
        tree = Tree(
            nodes[:count].copy(), weights[:count].copy(), routes[:routed].copy(), self.bin_counts
        )
        if depth <= 1 or not one_split:
            return tree, []
        spans = work.children[: count - 1][["start", "end", "squares"]].tolist()
        return tree, [
            _Part(
                node,
                part.depth + 1,
                members.copy_of(start, end),
                tree.sizes[node],
                tree.weights[node],
                squares,
            )
            for node, (start, end, squares) in enumerate(spans, 1)
            if end > start
        ]
