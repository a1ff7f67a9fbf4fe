"""Predictions added to a Spark DataFrame, by Spark's own expressions."""

from typing import Any

from pyspark.sql import DataFrame, functions

from rulegen.data.names import match_names
from rulegen.engines.grouping import rule_place
from rulegen.engines.spark_engine import Spark
from rulegen.rules.model import RuleSet
from rulegen.scoring.outputs import Outputs, refuse_clash
from rulegen.targets.dialects import SPARK

_PLACE = "rulegen_rule_place"


def scored_spark_frame(rules: RuleSet, outputs: Outputs, frame: DataFrame) -> DataFrame:
    refuse_clash(Spark.name, frame.columns, outputs)
    actual = match_names(Spark.name, rules.tested_types, frame.columns)
    cells = {name: SPARK.identifier(own) for name, own in actual.items()}
    placed = frame.withColumn(_PLACE, functions.expr(rule_place(rules, SPARK, cells)))
    results = {
        name: functions.expr(f"array({', '.join(map(_literal, values))})[{_PLACE}]")
        for name, values in outputs.items()
    }
    return placed.withColumns(results).drop(_PLACE)


def _literal(value: Any) -> str:
    if value is None:  # only a confidence is ever missing
        return f"CAST(NULL AS {SPARK.double})"
    if isinstance(value, bool):
        return SPARK.truth[value]
    return SPARK.literal(value) if isinstance(value, str | int) else SPARK.real(value)
