import numpy as np
import pandas as pd
import pytest

import rulegen

ALGORITHMS = ["compact", "c45", "cart"]
STEPS = np.arange(-60, 60).repeat(2)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("cut", [-25, -1, 0, 25])
@pytest.mark.parametrize(
    "values",
    [STEPS, STEPS * 7, STEPS / 8, STEPS * 1e-12, STEPS * 1e15, STEPS.astype("datetime64[D]")],
    ids=["whole", "sparse", "eighths", "tiny", "huge", "around-1970"],
)
def test_a_step_is_found_on_either_side_of_zero(algorithm, cut, values):
    frame = pd.DataFrame({"x": values, "y": np.greater(STEPS, cut)})
    rules = rulegen.learn(frame, target="y", algorithm=algorithm)
    assert (rules.size.conditions, rulegen.evaluate(rules, frame).accuracy) == (1, 1)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("rows", "limit"), [(5000, 1000), (5000, -250), (70_000, 0.5)])
def test_a_round_limit_is_met_among_more_values_than_bins(algorithm, rows, limit):
    values = np.random.default_rng(0).normal(size=rows) * limit
    frame = pd.DataFrame({"x": values, "y": values > limit})
    (rule,) = rulegen.learn(frame, target="y", algorithm=algorithm).rules
    (condition,) = rule.conditions
    assert (condition.low or condition.high).value == limit
