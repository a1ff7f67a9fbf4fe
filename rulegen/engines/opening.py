"""The one way in which DATA is opened, wherever it lives."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from rulegen.data.opening import open_local
from rulegen.data.reading import Reading
from rulegen.data.source import Source
from rulegen.engines.locations import is_url, several_files


@contextmanager
def open_source(data: Any, **reading: Any) -> Iterator[Source]:
    """Open a file, glob, database URL or table in memory. A source is passed on, and left open."""
    options = Reading.of(**reading)
    if is_url(data):
        from rulegen.engines.connections import connect
        from rulegen.engines.engine_source import EngineSource

        with connect(data) as engine:
            yield EngineSource.chosen_by(options, engine)
    elif is_spark_frame(data):
        from rulegen.engines.engine_source import EngineSource
        from rulegen.engines.spark_engine import Spark

        with closing(Spark(data)) as spark:
            yield EngineSource(spark, spark.view, spark.name, options)
    elif isinstance(data, str | os.PathLike) and (paths := several_files(data)) is not None:
        from rulegen.engines.file_set import FileSet

        yield FileSet(data, paths, options)
    else:
        yield open_local(data, options)


def is_spark_frame(data: object) -> bool:
    return type(data).__module__.startswith("pyspark.sql.") and hasattr(data, "sparkSession")
