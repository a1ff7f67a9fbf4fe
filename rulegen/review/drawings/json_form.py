"""A tree as JSON. The nodes are a flat list, so that no depth troubles a parser."""

import json
from dataclasses import fields
from typing import Any

from rulegen.review.drawings.outline import Node, Outline
from rulegen.rules.printing import format_condition
from rulegen.trees.explanation import Candidate


def as_json(tree: Outline) -> str:
    document = {
        "target": tree.target,
        "classes": tree.labels,
        "default": tree.default,
        "algorithm": tree.algorithm,
        "criterion": tree.criterion,
        "leaves": tree.leaves,
        "grown_leaves": tree.grown_leaves,
        "depth": tree.depth,
        "leaf_error": tree.leaf_error,
        "importances": tree.importances,
    }
    members = "".join(f'  "{key}": {_one_line(value)},\n' for key, value in document.items())
    nodes = ",\n".join(f"    {_one_line(_node(*each))}" for each in enumerate(tree.nodes))
    return f'{{\n{members}  "nodes": [\n{nodes}\n  ]\n}}\n'


def _one_line(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _node(index: int, node: Node) -> dict[str, Any]:
    members: dict[str, Any] = {
        "id": index,
        "parent": node.parent,
        "children": node.children,
        "column": node.condition and node.condition.column,
        "condition": node.condition and format_condition(node.condition),
        "label": node.label,
        "counts": node.counts,
    }
    if explanation := node.explanation:
        members["entropy"], members["gini"] = explanation.entropy, explanation.gini
        members["candidates"] = list(map(_candidate, explanation.candidates))
    return members


def _candidate(candidate: Candidate) -> dict[str, Any]:
    members = {each.name: getattr(candidate, each.name) for each in fields(candidate)}
    members["branches"] = list(map(format_condition, candidate.branches))
    return {key: value for key, value in members.items() if value is not None}
