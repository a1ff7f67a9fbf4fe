"""The one way in which DATA is opened, wherever it lives."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from rulegen.data.opening import open_local
from rulegen.data.reading import Reading
from rulegen.data.source import Source
from rulegen.engines.engine_source import EngineSource
from rulegen.engines.locations import is_url, several_files
from rulegen.errors import RulegenError, flag

FILE_OPTIONS = ("sheet", "separator", "encoding", "header_row")


@contextmanager
def open_source(data: Any, **reading: Any) -> Iterator[Source]:
    """Open a file, glob, database URL or table in memory. A source is passed on, and left open."""
    options = Reading.of(**reading)
    if is_url(data):
        from rulegen.engines.connections import connect

        _refuse(options, FILE_OPTIONS, "a database")
        with connect(data) as engine:
            yield EngineSource.chosen_by(options, engine)
    elif is_spark_frame(data):
        from rulegen.engines.spark_engine import Spark

        _refuse(options, ("table", "query", *FILE_OPTIONS), "a Spark DataFrame")
        with closing(Spark(data)) as spark:
            yield EngineSource(spark, spark.view, spark.name, options)
    elif isinstance(data, str | os.PathLike) and (paths := several_files(data)) is not None:
        from rulegen.engines.file_set import FileSet

        yield FileSet(data, paths, options)
    else:
        yield open_local(data, options)


def is_spark_frame(data: object) -> bool:
    return type(data).__module__.startswith("pyspark.sql.") and hasattr(data, "sparkSession")


def _refuse(reading: Reading, options: tuple[str, ...], data: str) -> None:
    for option in options:
        if getattr(reading, option) is not None:
            raise RulegenError(f"{flag(option)} does not apply to {data}.")
