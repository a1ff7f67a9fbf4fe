"""Predictions as a pandas DataFrame."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from rulegen.data.table import Table
from rulegen.rules.model import RuleSet
from rulegen.scoring.decide import Decider
from rulegen.scoring.near_misses import NearMisses
from rulegen.scoring.outputs import Outputs


def scored_frame(
    rules: RuleSet, outputs: Outputs, tables: Iterable[Table], index: "pd.Index[Any] | None"
) -> tuple[pd.DataFrame, list[str]]:
    """Return the outputs for the rows of all the tables, and notes on values that nearly match."""
    decide, near_misses = Decider(rules), NearMisses([rules])
    decided = np.concatenate([np.empty(0, np.intp), *map(decide, map(near_misses.add, tables))])
    labels, shares, *texts = outputs.values()
    # Labels keep a plain type, since two categoricals compare only if their categories agree.
    choices = [pd.Series(labels).array, np.array(shares, float), *map(_categorical, texts)]
    columns = [choice.take(decided) for choice in choices]
    frame = pd.DataFrame(dict(zip(outputs, columns, strict=True)), index=index, copy=False)
    return frame, near_misses.notes()


def _categorical(values: list[str]) -> "pd.Categorical[str]":
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return pd.Categorical.from_codes([places[value] for value in values], pd.Index(places))
