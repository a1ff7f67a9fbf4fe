"""From `--cost` to a matrix of misclassification costs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulegen.errors import RulegenError
from rulegen.learning.options import check_number, listed
from rulegen.rules.model import Label
from rulegen.rules.printing import format_value

_MOST_COST = 10**9  # beyond this, the other errors are lost in rounding
_LABELS_SHOWN = 10


def cost_matrix(
    costs: Mapping[tuple[Any, Any], float] | Sequence[str] | None, labels: Sequence[Label]
) -> NDArray[np.float64] | None:
    """Return the costs by [actual, predicted], from texts or `{(actual, predicted): cost}`."""
    if not costs:
        return None
    matrix = 1 - np.eye(len(labels))
    entries = costs.items() if isinstance(costs, Mapping) else map(_parse, listed(costs))
    for pair, cost in entries:
        actual, predicted = _places(pair, labels)
        if actual == predicted:
            raise RulegenError(f"--cost {pair}: a right answer costs nothing. Name two classes.")
        check_number(f"--cost {pair}: the cost", cost, 0, whole=False, most=_MOST_COST)
        matrix[actual, predicted] = cost
    if not matrix.any():
        raise RulegenError("--cost: every error is free, so there is nothing to learn.")
    return matrix


def _parse(text: str) -> tuple[str, float]:
    pair, _, cost = text.rpartition("=")
    with suppress(ValueError):
        if ":" in pair:
            return pair, float(cost)
    raise RulegenError(f"--cost {text}: write ACTUAL:PREDICTED=COST, such as fraud:fine=20.")


def _places(pair: Any, labels: Sequence[Label]) -> tuple[int, int]:
    if isinstance(pair, str):  # a label may hold a colon itself
        readings = [(pair[:at], pair[at + 1 :]) for at, mark in enumerate(pair) if mark == ":"]
    else:
        readings = [pair] if isinstance(pair, tuple) and len(pair) == 2 else []
    found = [(_place(actual, labels), _place(predicted, labels)) for actual, predicted in readings]
    whole = [(first, second) for first, second in found if first is not None and second is not None]
    if len(whole) > 1:
        raise RulegenError(f"--cost {pair}: this can be read as more than one pair of classes.")
    if not whole:
        shown = [*map(format_value, labels[:_LABELS_SHOWN]), *["…"] * (len(labels) > _LABELS_SHOWN)]
        raise RulegenError(
            f"--cost {pair}: name the actual class and then the predicted one, "
            f"from among {', '.join(shown)}."
        )
    return whole[0]


def _place(given: Any, labels: Sequence[Label]) -> int | None:
    if isinstance(given, str):
        given = given.strip(" ")
        if isinstance(labels[0], bool):
            given = {"true": True, "1": True, "false": False, "0": False}.get(given.lower())
        elif not isinstance(labels[0], str):
            with suppress(ValueError):
                given = float(given)
    return labels.index(given) if given in labels else None
