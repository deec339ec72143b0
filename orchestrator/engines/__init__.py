"""Engines run stages. Each is imported on first use."""

import importlib.util
import re
from typing import Any

from hivemix_core.errors import HivemixError
from orchestrator.engines.base import Engine
from orchestrator.support import check_supported


def open_engine(
    engine: Any,
    threads: int | None = None,
    memory: int | str | None = None,
    conf: dict[str, str] | None = None,
) -> Engine:
    """`engine` is a name, the URL of a Spark master, or a SparkSession."""
    if engine == "local":
        from orchestrator.engines.local import LocalEngine

        if conf:
            raise HivemixError("--conf is for Spark's settings; the local engine has none.")
        return LocalEngine(threads, memory)
    session = None if isinstance(engine, str) else engine
    if session is None and re.match(r"spark://", engine):
        conf = {"spark.master": engine} | (conf or {})
    elif session is None:
        check_supported(engine)
    if importlib.util.find_spec("pyspark") is None:
        raise HivemixError("the spark engine needs PySpark: pip install 'hivemix[spark]'.")
    from orchestrator.engines.spark.engine import SparkEngine

    return SparkEngine(threads, memory, conf, session)
