"""Engines run stages. Each is imported on first use."""

import importlib.util
from typing import TYPE_CHECKING, Any

from hivemix_core.errors import HivemixError
from orchestrator.support import check_supported

if TYPE_CHECKING:
    from orchestrator.engines.base import Engine

_LIBRARIES = {"spark": "pyspark", "hive": "pyhive", "hadoop": "mrjob"}  # each in an extra


def open_engine(
    engine: Any,
    threads: int | None = None,
    memory: int | str | None = None,
    conf: dict[str, str] | None = None,
) -> "Engine":
    """`engine` is a name, a URL that begins with one, or a SparkSession."""
    # What follows the name may hold a password, so no message repeats it.
    name, _, rest = engine.partition(":") if isinstance(engine, str) else ("spark", "", "")
    check_supported(name)
    if name in _LIBRARIES and importlib.util.find_spec(_LIBRARIES[name]) is None:
        raise HivemixError(
            f"the {name} engine needs {_LIBRARIES[name]}: install hivemix with its extra, as in "
            f"pip install '.[{name}]'."
        )
    conf = dict(conf or {})
    match name, rest:
        case "local", "":
            from orchestrator.engines.local import LocalEngine

            if conf:
                raise HivemixError("--conf is for a cluster's settings; the local engine has none.")
            return LocalEngine(threads, memory)
        case "spark", _ if rest[:2] in ("", "//"):
            from orchestrator.engines.spark.engine import SparkEngine

            master = {"spark.master": engine} if rest else {}
            session = None if isinstance(engine, str) else engine
            return SparkEngine(threads, memory, master | conf, session)
        case "hive", _:
            from orchestrator.engines.hive.engine import HiveEngine

            return HiveEngine(engine, threads, memory, conf)
        case "pig", "" | "local":
            from orchestrator.engines.pig.engine import PigEngine

            return PigEngine(bool(rest), threads, memory, conf)
        case "hadoop", "" | "local":
            from orchestrator.engines.hadoop.engine import HadoopEngine

            return HadoopEngine(bool(rest), threads, memory, conf)
    raise HivemixError(
        "--engine is local, spark, spark://HOST:PORT, hive://HOST:PORT/DATABASE, pig, pig:local, "
        "hadoop or hadoop:local."
    )
