"""Bagged trees that tell the search which labels are signal and which are noise."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from rulegen.learning.compact.tuning import INFO, P
from rulegen.trees.bins import Codes
from rulegen.trees.growth import grow
from rulegen.trees.kernels import in_parallel, kernel, subroutine
from rulegen.trees.nodes import Floats, Integers, find_leaves
from rulegen.trees.settings import Settings
from rulegen.trees.training import Training
from rulegen.trees.tree import Tree


@dataclass(frozen=True)
class Lesson:
    trees: list[Tree]
    codes: Codes  # column, row: the real rows, then the invented ones
    real_losses: Floats  # row, class: what giving a real row that class costs
    expected_losses: Floats  # row, class: the same in the trees' belief, for all rows
    errors: Floats


@kernel
def _vote(shares, leaves, bag, votes):
    for row in range(len(leaves)):
        if row >= len(bag) or bag[row] == 0:
            for label in range(shares.shape[1]):
                votes[row, label] += shares[leaves[row], label]


def teach(training: Training, seed: int) -> Lesson:
    rng = np.random.default_rng(seed)
    codes, classes, rows = training.binned.codes, training.classes, training.rows
    columns, count = len(codes), len(training.labels)
    costs = 1 - np.eye(count) if training.costs is None else training.costs
    weights = training.row_weights / training.row_weights.mean()
    class_weights = np.bincount(classes, weights, count)
    factors = np.where(class_weights > 0, class_weights, 1) / np.bincount(
        classes, minlength=count
    ).clip(1)
    costs = costs * rows * (count - 1) / (class_weights @ costs.sum(axis=1))
    rates = np.minimum(1, weights * P["tree_rows"] / rows)
    settings = Settings(
        criterion=P["crit"],
        min_leaf=P["min_leaf"],
        min_split=max(P["min_split"], min(rows, P["tree_rows"]) // P["split_div"]),
        columns_per_node=ceil(columns * P["tried"]) if P["tried"] else ceil(columns**0.5),
    )

    def grow_some(seeds: Integers) -> tuple[list[Tree], Floats]:
        trees, votes = [], np.zeros((codes.shape[1], count))
        for tree_seed in seeds.tolist():
            bag = np.random.default_rng(tree_seed).poisson(rates) * (weights / rates)
            if not bag.any():
                bag = weights
            tree = grow(
                replace(training, weights=bag, costs=None), replace(settings, seed=tree_seed)
            )
            shares = tree.weights / factors
            shares /= shares.sum(axis=1, keepdims=True)
            _vote(shares, tree.leaves(codes), bag, votes)
            trees.append(tree)
        return trees, votes

    grown = in_parallel(grow_some, rng.integers(1 << 31, size=(4, P["trees"] // 4)))
    votes = sum(votes for _, votes in grown)
    votes[np.arange(rows), classes] += 1e-6
    return [tree for trees, _ in grown for tree in trees], votes, factors, costs, weights


def lesson_of(training, forest, seed):
    trees, votes, factors, costs, weights = forest
    rng = np.random.default_rng(seed + 1)
    codes, classes, rows = training.binned.codes, training.classes, training.rows
    own = weights / factors[classes]
    power = 1
    if P["cal"]:
        v = votes / votes.sum(1, keepdims=True)
        best = 9e9
        for t in (1, 1.5, 2, 3, 4, 6):
            q = v**t
            q /= q.sum(1, keepdims=True)
            e = (q**2).sum() - 2 * q[np.arange(rows), classes].sum()
            if e < best:
                best, power = e, t
        INFO["ratio"] = power
        power *= P["cal"]
    room = P["pad"] * votes.shape[1]
    m = min(room, P["times"] * rows) if rows < room else 0
    if m:
        a = np.arange(m) % rows
        b = rng.integers(rows, size=m)
        mix = np.full(m, P["mix"])
        if P["same"]:
            # nearest of several rows met in the same leaves
            L = np.array([t.leaves(codes) for t in trees[:16]])
            cand = []
            for l in L[: P["nn"]]:
                by = np.lexsort((rng.random(rows), l))
                at = np.empty(rows, int)
                at[by] = np.arange(rows)
                cand.append(by[(at[a] + rng.choice([-3, -2, -1, 1, 2, 3], m)) % rows])
            cand = np.array(cand)
            X = np.ascontiguousarray(codes.T).astype(np.float32) / training.binned.bin_counts
            o = training.binned.is_ordered
            d = np.array([np.where(o, abs(X[c] - X[a]) * 3, X[c] != X[a]).sum(1) for c in cand])
            near = rng.random(m) < P["same"]
            b = np.where(near, cand[d.argmin(0), np.arange(m)], b)
            mix[near] = P["nmix"]
        invented = np.where(
            rng.random((len(codes), m), np.float32)
            < np.where(training.binned.is_ordered[:, None], P["mixn"], mix),
            codes[:, b],
            codes[:, a],
        )
        if P["jit"]:
            for c in np.flatnonzero(training.binned.is_ordered):
                known = np.sort(codes[c][codes[c] > 0])
                cnt = np.bincount(known, minlength=training.binned.bin_counts[c])
                if not len(known):
                    continue
                v = invented[c]
                r = (
                    (cnt.cumsum() - cnt)[v]
                    + cnt[v] * rng.random(m)
                    + rng.normal(size=m) * P["jit"] * len(known)
                )
                r = np.abs(r)
                r = np.minimum(r, 2 * len(known) - 1 - r)
                invented[c] = np.where(v > 0, known[r.astype(int).clip(0, len(known) - 1)], 0)
        invented = np.ascontiguousarray(invented)
        more = np.zeros((m, votes.shape[1]))
        for tree in trees:
            shares = tree.weights / factors
            shares /= shares.sum(axis=1, keepdims=True)
            _vote(shares, tree.leaves(invented), np.zeros(0), more)
        codes, votes, own = (
            np.hstack([codes, invented]),
            np.vstack([votes, more]),
            np.r_[own, own[a]],
        )
    votes = votes**power
    expected = (votes / votes.sum(axis=1, keepdims=True) * factors * own[:, None]) @ costs
    real = weights[:, None] * costs[classes]
    errors = real[np.arange(rows), expected[:rows].argmin(axis=1)]
    return Lesson(trees, codes, real, expected, errors)
