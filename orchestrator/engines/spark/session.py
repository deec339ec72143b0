"""Finding the user's Spark, or starting one."""

import atexit
import os
import re
import shutil
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.find_spark_home import _find_spark_home
from pyspark.sql import SparkSession

from hivemix_core.errors import HivemixError
from orchestrator import interrupts
from orchestrator.engines.spark import tasks
from orchestrator.engines.spark.failures import SPARK_ERRORS, reason

_PYTHON, _SHIPPED = "spark.pyspark.python", "./hivemix/bin/python"
_DEFAULTS = {
    "spark.app.name": "hivemix",
    "spark.sql.catalogImplementation": "hive",  # or tables would end with the process
    "spark.driver.maxResultSize": "0",
    "spark.ui.showConsoleProgress": "false",
    "spark.shuffle.reduceLocality.enabled": "false",  # tasks go to their rows, not their messages
    "spark.python.unix.domain.socket.enabled": "true",
    "spark.buffer.size": "1048576",
}
_ON_ONE_MACHINE = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.shuffle.compress": "false",
}
# On one machine the optimising compiler takes cores from the tasks, so it waits for hotter code.
# A small young generation is reused, where a large one keeps touching fresh memory.
_JAVA_OPTIONS = (
    "-XX:+IgnoreUnrecognizedVMOptions -XX:+UseParallelGC -XX:MetaspaceSize=256m -Xmn512m "
    "-XX:+UseTransparentHugePages -XX:Tier4InvocationThreshold=100000 "
    "-XX:Tier4MinInvocationThreshold=20000 -XX:Tier4CompileThreshold=200000"
)


def workers_python(python: str | None, environment: str | None) -> dict[str, str]:
    if environment:
        return {"spark.archives": f"{environment}#hivemix", _PYTHON: _SHIPPED}
    return {_PYTHON: python} if python else {}


def running_context(conf: dict[str, str]) -> SparkContext | None:
    context = SparkContext._active_spark_context
    for key, value in conf.items() if context else ():
        if context and context.getConf().get(key) != value:
            raise HivemixError(f"Spark is already running, without {key}={value}. Set it there.")
    return context


def start_context(conf: dict[str, str], threads: int, memory: int) -> SparkContext:
    """The user's `conf` comes first, then their spark-defaults.conf, then our defaults."""
    if "PYSPARK_GATEWAY_PORT" in os.environ:  # under spark-submit, which has set everything
        return SparkContext(conf=SparkConf().setAll(list(conf.items())))
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise HivemixError("Spark needs Java 17 or later. Install it, or set JAVA_HOME.")
    site = _site_settings()
    ours = _DEFAULTS | {"spark.master": f"local[{threads}]"}
    if (ours | site | conf)["spark.master"].startswith("local"):
        ours |= _ON_ONE_MACHINE | {"spark.driver.memory": f"{max(memory >> 20, 1024)}m"}
        if not any("JavaOptions" in key for key in site | conf):  # a JVM takes one collector only
            ours["spark.driver.extraJavaOptions"] = _JAVA_OPTIONS
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    if conf.get(_PYTHON) == _SHIPPED and re.match(
        r"local(\[|$)", (ours | site | conf)["spark.master"]
    ):
        raise HivemixError(
            "Spark's local mode runs this very Python. Leave out hivemix.environment."
        )
    if _PYTHON in conf:  # only spark-submit reads that setting
        os.environ["PYSPARK_PYTHON"] = conf[_PYTHON]
    settings = {key: value for key, value in ours.items() if key not in site} | conf
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            with nullcontext() if "spark.log.level" in conf else _errors_sent_to(log.fileno()):
                context = SparkContext(conf=SparkConf().setAll(list(settings.items())))
        except (*SPARK_ERRORS, PySparkException) as error:
            log.seek(0)
            said = [line.strip() for line in log if not re.match(r"\s+at |WARNING: Using", line)]
            raise HivemixError(
                " ".join(["Spark did not start:", reason(error), *said[-3:]])
            ) from None
    atexit.register(_shut_down, context)
    threading.Thread(target=_warm_up_workers, args=[context], daemon=True).start()
    return context


def _warm_up_workers(context: SparkContext) -> None:
    """They have nothing else to do while Spark SQL starts, or while the client reads files."""
    with suppress(Exception):  # the first real step will meet the same fault, and name it
        slots = context.defaultParallelism
        context.parallelize(range(slots), slots).foreachPartition(tasks.warm_up)


@contextmanager
def changed(spark: SparkSession, settings: dict[str, str]) -> Iterator[None]:
    """The session may be the user's, so its settings are put back."""
    before = {key: spark.conf.get(key, None) for key in settings}
    try:
        with interrupts.held():  # or the JVM might set one after we have put it back
            for key, value in settings.items():
                spark.conf.set(key, value)
        yield
    finally:
        with interrupts.held():
            for key, old in before.items():
                if old is None:
                    spark.conf.unset(key)
                else:
                    spark.conf.set(key, old)


def quieten_pyspark() -> None:
    """Arrow batches never touch pandas, but PySpark checks its version all the same."""
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)


def _site_settings() -> dict[str, str]:
    folder = os.environ.get("SPARK_CONF_DIR") or Path(_find_spark_home(), "conf")
    file = Path(folder, "spark-defaults.conf")
    text = file.read_text(errors="replace") if file.is_file() else ""
    return dict(re.findall(r"^\s*(spark\.[^\s=:]+)[ \t=:]*(.*)", text, re.MULTILINE))


@contextmanager
def _errors_sent_to(descriptor: int) -> Iterator[None]:
    """A JVM that starts meanwhile keeps writing there. What matters in its log, we raise."""
    sys.stdout.flush()
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    try:
        for stream in saved:
            os.dup2(descriptor, stream)
        yield
    finally:
        for stream, copy in saved.items():
            os.dup2(copy, stream)
            os.close(copy)


def _shut_down(context: SparkContext) -> None:
    """Wait for the JVM, so that the next command finds the metastore unlocked."""
    gateway = SparkContext._gateway
    if gateway is not None and gateway.proc.poll() is None:
        context.stop()
        gateway.shutdown()
        gateway.proc.stdin.close()  # on which it exits
        gateway.proc.wait()
