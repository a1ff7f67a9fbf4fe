"""A tree in the graph languages DOT and Mermaid."""

import re

from rulegen.review.drawings.outline import Node, Outline, box_lines, heading, summary, wrapped


def as_dot(tree: Outline) -> str:
    lines = [
        f'graph [label={_dot_text(summary(tree))}, fontname="Helvetica"];',
        'node [shape=box, fontname="Helvetica"];',
        'edge [fontname="Helvetica"];',
    ]
    for index, node in enumerate(tree.nodes):
        style = "" if node.children else ", style=rounded"
        lines.append(f"n{index} [label={_dot_text(_box(tree, node))}{style}];")
        if node.parent is not None:
            test = _dot_text(wrapped(heading(tree, node)))
            lines.append(f"n{node.parent} -> n{index} [label={test}];")
    return "digraph tree {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def as_mermaid(tree: Outline) -> str:
    lines = []
    for index, node in enumerate(tree.nodes):
        text = _mermaid_text(_box(tree, node))
        lines.append(f"n{index}[{text}]" if node.children else f"n{index}({text})")
        if node.parent is not None:
            test = _mermaid_text(wrapped(heading(tree, node)))
            lines.append(f"n{node.parent} -->|{test}| n{index}")
    caption = summary(tree, 44)
    lines += [f"about[{_mermaid_text(caption)}]", "style about fill:none,stroke:none"]
    return "flowchart TD\n" + "".join(f"  {line}\n" for line in lines)


def _box(tree: Outline, node: Node) -> list[str]:
    return ([] if node.condition else wrapped(heading(tree, node))) + box_lines(tree, node)


def _dot_text(lines: list[str]) -> str:
    # Graphviz reads both backslash escapes and HTML entities in a label.
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'


def _mermaid_text(lines: list[str]) -> str:
    # Mermaid reads HTML, Markdown, formulas and icons in a label, but not through its #code; form.
    escaped = (re.sub(r'["#$%&*:;<>\[\\\]_`{|}~]', lambda m: f"#{ord(m[0])};", x) for x in lines)
    return '"' + "<br>".join(escaped) + '"'
