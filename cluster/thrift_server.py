"""Spark's Thrift Server, from the PySpark package, which has its jar but no script to start it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cluster.jvm import java_flags
from cluster.process import free_port, running_server


@contextmanager
def thrift_server(folder: Path) -> Iterator[int]:
    """Run it in local mode with its state under `folder`, and yield its port on 127.0.0.1."""
    port = free_port()
    command = [
        *("env", "SPARK_LOCAL_IP=127.0.0.1", f"PYSPARK_PYTHON={sys.executable}"),
        str(Path(sys.executable).with_name("spark-submit")),
        *("--master", "local[2]", "--driver-memory", "2g"),
        *("--driver-java-options", " ".join(java_flags())),
        *("--conf", "spark.ui.enabled=false", "--conf", "spark.sql.shuffle.partitions=2"),
        *("--class", "org.apache.spark.sql.hive.thriftserver.HiveThriftServer2", "spark-internal"),
        *("--hiveconf", "hive.server2.thrift.bind.host=127.0.0.1"),
        *("--hiveconf", f"hive.server2.thrift.port={port}"),
    ]
    with running_server(command, port, folder / "thrift-server.log"):
        yield port
