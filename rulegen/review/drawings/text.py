"""A tree as indented text, followed by the explanation of its splits."""

from collections.abc import Iterator

from rulegen.review.drawings.outline import (
    Node,
    Outline,
    counts_text,
    heading,
    label_text,
    split_text,
    summary,
)
from rulegen.trees.explanation import Candidate, NodeExplanation

_TESTS_NAMED = 8
_WEIGHTS_SHOWN = 16


def as_text(tree: Outline) -> str:
    blocks = [list(_branches(tree)), summary(tree)]
    tables = [_explanation(tree, node, node.explanation) for node in tree.nodes if node.explanation]
    if tables:
        blocks += [_legend(tree), *tables]
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _branches(tree: Outline) -> Iterator[str]:
    indents: list[str] = []  # by node, for its children
    for index, node in enumerate(tree.nodes):
        start = indent = ""
        if node.parent is not None:
            last = index == tree.nodes[node.parent].children[-1]
            start = indents[node.parent] + ("└─ " if last else "├─ ")
            indent = indents[node.parent] + ("   " if last else "│  ")
        indents.append(indent)
        decision = "" if node.children else f" → {label_text(node.label)}"
        yield f"{start}{heading(tree, node)}{decision}  ({counts_text(tree, node)})"


def _legend(tree: Outline) -> list[str]:
    classes = ":".join(map(label_text, tree.labels))
    lines = [f"Candidate splits. The rows of each branch are given as {classes}."]
    explained = (node.explanation for node in tree.nodes if node.explanation)
    if any(each.charge for node in explained for each in node.candidates):
        lines.append("A threshold's gain is first charged log2(candidate thresholds) / rows.")
    return lines


def _explanation(tree: Outline, node: Node, explanation: NodeExplanation) -> list[str]:
    candidates = explanation.candidates
    # Beside the gini that is left, the bare name would not tell that the score is its reduction.
    score = "gini reduction" if tree.criterion == "gini" else tree.criterion
    columns = {
        "split": [split_text(each) for each in candidates],
        "gain": [_figure(each.gain) for each in candidates],
        "weighted gini": [_figure(each.weighted_gini) for each in candidates],
        score: [_figure(each.score) for each in candidates],  # may replace the gain
        "p-value": [_figure(each.p_value) for each in candidates],
        "branches": [_branch_weights(each) for each in candidates],
        "": [", ".join(filter(None, ["← chosen" * each.chosen, each.note])) for each in candidates],
    }
    padded = []
    for title, cells in columns.items():
        if any(cells):
            width = max(map(len, [title, *cells]))
            align = str.ljust if title in ("split", "branches", "") else str.rjust
            padded.append([align(cell, width) for cell in (title, *cells)])
    return [
        f"At {_path(tree, node)}  ({counts_text(tree, node)})",
        f"Entropy {explanation.entropy:.4f}, gini {explanation.gini:.4f}",
        *(("  " + "  ".join(row)).rstrip() for row in zip(*padded, strict=True)),
    ]


def _path(tree: Outline, node: Node) -> str:
    tests: list[str] = []
    while node.parent is not None and len(tests) < _TESTS_NAMED:
        tests.append(heading(tree, node))
        node = tree.nodes[node.parent]
    return " and ".join(reversed(tests + ["…"] * (node.parent is not None))) or "the root"


def _figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.1e}" if 1e-12 < value < 5e-5 else f"{abs(value):.4f}"


def _branch_weights(candidate: Candidate) -> str:
    """Return the rows of each class in each branch, from which the score can be worked out."""
    branches = [branch for branch in candidate.weights if any(branch)]
    if len(branches) * len(branches[0]) > _WEIGHTS_SHOWN:
        return f"{len(branches)} branches"
    figures = (":".join(f"{round(each, 2):.10g}" for each in branch) for branch in branches)
    return "  ".join(figures)
