"""The splits that the builder weighed at each node, and why it passed over the others."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rulegen.rules.model import Condition
from rulegen.trees.arithmetic import beats, information, surprise
from rulegen.trees.bins import FEW_VALUES, MISSING_BIN, OrderedBins
from rulegen.trees.candidates import Weighed, weigh_column
from rulegen.trees.conditions import cut_conditions, value_conditions
from rulegen.trees.fitting import growing_rows
from rulegen.trees.grower import Grower, Part
from rulegen.trees.histograms import Members, root_members
from rulegen.trees.kernels import kernel
from rulegen.trees.nodes import NONE, Floats, Integers, sole_branch
from rulegen.trees.settings import Settings
from rulegen.trees.training import Training
from rulegen.trees.tree import Tree

_THRESHOLDS_SHOWN = 8

_sole_branch = kernel(sole_branch)


@dataclass(frozen=True)
class Candidate:
    column: str
    branches: tuple[Condition, ...]
    by_value: bool  # a branch a value, not two branches
    weights: tuple[tuple[float, ...], ...]  # [branch][class]
    score: float  # by the criterion, before any charge
    chosen: bool
    gain: float | None = None  # under gain ratio
    charge: float | None = None  # what gain ratio takes from the gain of a threshold
    weighted_gini: float | None = None  # under gini: what is left in the branches
    p_value: float | None = None  # under chi-square
    note: str | None = None  # what else bears on the choice


@dataclass(frozen=True)
class NodeExplanation:
    entropy: float
    gini: float
    candidates: tuple[Candidate, ...]


def explain(tree: Tree, training: Training, settings: Settings) -> dict[int, NodeExplanation]:
    """Explain each node that is split.

    Of many thresholds, the best few are listed. Of a text column's two-way partitions, each value
    against the rest, and the best.
    """
    training = growing_rows(training, settings)
    grower = Grower.of(training, settings)
    explanations = {}
    stack = [(0, root_members(training, settings))]
    while stack:
        node, members = stack.pop()
        if not tree.branches[node] or not len(members.rows):
            continue
        part = grower.root(members)
        by_column = [weigh_column(grower, part, i) for i in range(len(grower.bin_counts))]
        bests = [each.best.gain - each.charge for each in by_column if each.best]
        average = sum(bests) / max(len(bests), 1)
        candidates = [
            candidate
            for column, weighed in enumerate(by_column)
            for candidate in _candidates(tree, node, training, settings, column, weighed, average)
        ]
        if settings.prune == "pessimistic" and not _is_builders_choice(tree, node, grower, part):
            note = "raised from a branch by pruning"
            candidates = [replace(c, note=note) if c.chosen else c for c in candidates]
        shares = (part.weights / part.weights.sum()).tolist()
        impurities = sum(map(information, shares)) + 0.0, _gini(part.weights)
        explanations[node] = NodeExplanation(*impurities, tuple(candidates))
        column = tree.column[node]
        codes = grower.data.codes[column, members.rows]
        if settings.missing in ("common", "class"):
            homes = by_column[column].homes[grower.data.classes[members.rows]]
            codes = np.where(codes == MISSING_BIN, homes, codes)
        stack += _children(tree, node, members, codes)
    return explanations


def _gini(weights: Floats) -> float:
    return float(1 - ((weights / weights.sum()) ** 2).sum())


def _is_builders_choice(tree: Tree, node: int, grower: Grower, part: Part) -> bool:
    stump = grower.run(part, levels=1).tree
    if stump.column[0] != tree.column[node]:
        return False
    codes = grower.data.codes[tree.column[node], part.members.rows]
    known = codes[codes != MISSING_BIN]
    return np.array_equal(stump.branch_by_bin(0)[known], tree.branch_by_bin(node)[known])


def _children(
    tree: Tree, node: int, members: Members, codes: Integers
) -> list[tuple[int, Members]]:
    taken = tree.branch_by_bin(node)[codes]
    for i in np.flatnonzero(codes == MISSING_BIN) if len(members.shares) else ():
        row, share = int(members.rows[i]), members.shares[i]
        taken[i] = _sole_branch(tree.nodes, tree.nodes[node], row, share)
    children = []
    for branch in range(tree.branches[node]):
        child = int(tree.first_child[node] + branch)
        parts = np.where(taken == NONE, tree.nodes["share"][child], taken == branch)
        shares = (members.shares * parts)[parts > 0] if len(members.shares) else members.shares
        children.append((child, Members(members.rows[parts > 0], shares)))
    return children


def _candidates(
    tree: Tree,
    node: int,
    training: Training,
    settings: Settings,
    column: int,
    weighed: Weighed,
    average_gain: float,
) -> list[Candidate]:
    bins, occupied = training.binned.columns[column], weighed.bins
    taken = tree.branch_by_bin(node)[occupied] if tree.column[node] == column else None
    chosen = weighed.matching(taken) if taken is not None else None
    if isinstance(bins, OrderedBins):
        shown = set(weighed.ranked[:_THRESHOLDS_SHOWN])
    else:
        shown = set(weighed.ranked[:1] + (weighed.singles if len(occupied) <= FEW_VALUES else []))
    shown |= {index for index in (chosen, weighed.best_index) if index is not None}

    candidates = []
    for index in sorted(shown):
        split = weighed.split(index)
        if isinstance(bins, OrderedBins):
            below = occupied[(split.sides == 0) & (occupied != MISSING_BIN)]
            above = occupied[(split.sides == 1) & (occupied != MISSING_BIN)]
            high = int(above.min(initial=bins.count))
            branches = cut_conditions(bins, int(below.max()), high, split.missing)
        else:
            other = NONE if weighed.by_value else 1
            by_bin = np.arange(bins.count) - 1 if weighed.by_value else np.ones(bins.count, int)
            by_bin[occupied], by_bin[MISSING_BIN] = split.sides, split.missing
            branches = value_conditions(bins, by_bin.tolist(), other)
        candidate = Candidate(
            bins.name,
            tuple(branches),
            weighed.by_value,
            tuple(map(tuple, split.weights.tolist())),
            split.gain,
            index == chosen,
        )
        candidate = _scored(candidate, settings, weighed, split.weights, average_gain)
        if weighed.is_chance:
            candidate = replace(candidate, note="many values, which fit no better than by chance")
        elif not split.is_allowed:
            note = f"fewer than two branches hold {settings.min_leaf} or more rows"
            candidate = replace(candidate, note=note)
        candidates.append(candidate)
    return candidates


def _scored(
    candidate: Candidate, settings: Settings, weighed: Weighed, weights: Floats, average_gain: float
) -> Candidate:
    """Turn a candidate's raw score into the figures that its criterion is known by."""
    gain, sizes = candidate.score, weights.sum(axis=1)
    if settings.criterion == "gini":
        left = sum(branch.sum() * _gini(branch) for branch in weights if branch.any())
        return replace(candidate, weighted_gini=float(left / sizes.sum()))
    if settings.criterion == "chi-square":
        statistic = gain / weighed.known * weighed.rows
        freedom = (np.count_nonzero(sizes) - 1) * (np.count_nonzero(weights.sum(axis=0)) - 1)
        p_value = math.exp(-surprise(statistic, int(freedom)))
        return replace(candidate, score=statistic, p_value=min(p_value, 1.0))
    if settings.criterion != "gain-ratio":
        return candidate
    shares = [*(sizes / sizes.sum() * weighed.known).tolist(), 1 - weighed.known]
    spread, charge = sum(map(information, shares)), weighed.charge
    notes = [f"{(gain - charge) / spread:.4f} after the charge"] if charge else []
    if beats(average_gain, gain - charge):
        notes.append("below average gain")
    note = ", ".join(notes) or None
    return replace(candidate, score=gain / spread, gain=gain, charge=charge or None, note=note)
