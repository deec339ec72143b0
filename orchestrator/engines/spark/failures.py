"""Steps that end badly: cancelling them, and cutting Spark's errors down to one useful line."""

import re
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any

from py4j.protocol import Py4JError
from pyspark import SparkContext, inheritable_thread_target
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from hivemix_core.worker import step_failed
from orchestrator import interrupts
from orchestrator.engines.remote.remedies import NO_PYTHON
from orchestrator.engines.spark import rdds

SPARK_ERRORS = (Py4JError, PySparkException, ConnectionError)
_PATIENCE = 60  # seconds, for tasks that were told to stop
_REMEDIES = {
    r"No module named '(orchestrator|hivemix_core|hive_udfs|numba|numpy|pyarrow)": (
        f"Install hivemix for the workers' Python. {NO_PYTHON}"
    ),
    r"Checkpoint block \S+ not found|CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND": (
        "An executor was lost, and part of the job's data with it. Run the job again."
    ),
    r"Another instance of Derby": (
        "Another process is using the metastore_db in this folder. Wait for it to end."
    ),
    r"OutOfMemoryError|MemoryError": "Give Spark more memory, or use more --shards and --owners.",
}


@contextmanager
def step_on(context: SparkContext, step: str) -> Iterator[str]:
    """Name the step in Spark's own pages and in any error, and cancel it if we are interrupted.

    Gives the tag that its jobs carry.
    """
    tag = f"hivemix-{secrets.token_hex(5)}"
    try:
        before = context.getLocalProperty("spark.job.description")
        try:
            context.setJobDescription(f"hivemix {step}")
            context.addJobTag(tag)
            yield tag
        except KeyboardInterrupt:
            with suppress(*SPARK_ERRORS):
                context.cancelJobsWithTag(tag)
            raise
        finally:
            with interrupts.held(), suppress(*SPARK_ERRORS):
                context.removeJobTag(tag)
                context.setLocalProperty("spark.job.description", before)  # type: ignore[arg-type]
    except SPARK_ERRORS as error:
        raise step_failed(step, reason(error)) from error


def to_its_end(spark: SparkSession, tag: str, statement: str) -> list[Any]:
    """However it ends, nothing of it still runs that could write to a table after our DROP."""
    context = spark.sparkContext
    with interrupts.held() as interrupted, ThreadPoolExecutor(1) as thread:
        run = inheritable_thread_target(spark)(lambda: spark.sql(statement).collect())
        rows = thread.submit(run)
        while not wait([rows], timeout=0.1).done:
            if interrupted:  # each time, since a query starts one job after another
                context.cancelJobsWithTag(tag)
        if rows.exception():
            with suppress(*SPARK_ERRORS):
                _outlast_tasks(context, tag)
        return rows.result()


def _outlast_tasks(context: SparkContext, tag: str) -> None:
    """A query fails as soon as it has told its tasks to stop, which is before they do."""
    deadline = time.monotonic() + _PATIENCE
    while rdds.has_tasks(context, tag) and time.monotonic() < deadline:
        context.cancelJobsWithTag(tag)
        time.sleep(0.05)


def reason(error: BaseException) -> str:
    try:
        text = str(error)
        trace = f"{text}\n{getattr(error, '_stackTrace', None) or ''}"
    except SPARK_ERRORS:  # the message was in the JVM
        text = trace = ""
    if isinstance(error, ConnectionError) or type(error).__name__ == "Py4JNetworkError" or not text:
        return "Spark's JVM has stopped. Has the machine run out of memory?"
    # The worker's own words, or else the deepest cause.
    said = re.findall(r"^[\w.]*(?:HivemixError: |hivemix: error: )(.*)", text, re.MULTILINE)
    said = said or re.findall(r"Traceback .*\n(?:[ \t].*\n)+(.*)", text)
    said = said or re.findall(r"^(?:Caused by)?: [\w.$]+: (.*)", text, re.MULTILINE)
    line = said[-1] if said else " ".join(text.partition("\nJVM stacktrace")[0].splitlines()[:3])
    remedies = [remedy for sign, remedy in _REMEDIES.items() if re.search(sign, trace)]
    return " ".join([line.strip()[:1000], *remedies[:1]])
