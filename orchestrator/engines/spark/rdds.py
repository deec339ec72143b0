"""Operations on the JVM's side of an RDD. PySpark's own would pass every byte through Python again.

There, an RDD's elements are byte arrays, each a pickled list.
"""

import functools
from typing import Any

from pyspark import RDD, SparkContext
from pyspark.sql import DataFrame, SparkSession


def united(parents: list[RDD[Any]]) -> RDD[Any]:
    """If all have the same partitioner, partition k of the result is their partitions k."""
    union = functools.reduce(lambda one, other: one.union(other), (rdd._jrdd for rdd in parents))
    return _from_jvm(union, parents[0].context)


def kept(rdd: RDD[Any]) -> RDD[Any]:
    """Compute it now and forget its lineage, which would grow with every epoch."""
    rdd.localCheckpoint()
    try:
        rdd._jrdd.count()
    except BaseException:
        rdd.unpersist()
        raise
    # PySpark would fuse the next function with the one that made `rdd`, and run both.
    return _from_jvm(rdd._jrdd, rdd.context)


def from_frame(frame: DataFrame) -> RDD[Any]:
    """The frame's one column holds the pickled lists."""
    context = frame.sparkSession.sparkContext
    return _from_jvm(getattr(frame._jdf, "as")(_bytes_encoder(context)).toJavaRDD(), context)


def to_frame(spark: SparkSession, rdd: RDD[Any]) -> DataFrame:
    dataset = spark._jsparkSession.createDataset(rdd._jrdd.rdd(), _bytes_encoder(rdd.context))
    return DataFrame(dataset.toDF(), spark)


def running_tasks(context: SparkContext) -> int:
    executors = context._jsc.sc().statusTracker().getExecutorInfos()
    return sum(executor.numRunningTasks() for executor in executors)


def _from_jvm(java_rdd: Any, context: SparkContext) -> RDD[Any]:
    return RDD(java_rdd, context, context.serializer)


def _bytes_encoder(context: SparkContext) -> Any:
    jvm: Any = context._jvm
    return jvm.org.apache.spark.sql.Encoders.BINARY()
