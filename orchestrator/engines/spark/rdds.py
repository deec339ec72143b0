"""Operations on the JVM's side of an RDD. PySpark's own would pass every byte through Python again.

There, an RDD's elements are byte arrays, each a pickled list.
"""

import functools
from typing import Any, cast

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


def has_tasks(context: SparkContext, tag: str) -> bool:
    """Whether a job with this tag has any left, even ones that are being killed.

    The scheduler knows. The status tracker hears late, and can say 0 while a task is starting.
    """

    def within(member: Any) -> bool:
        if (pool := member.schedulableQueue()) is not None:
            return any(map(within, pool.toArray()))
        return tag in member.taskSet().properties().getProperty("spark.job.tags", "").split(",")

    return within(context._jsc.sc().taskScheduler().rootPool())


def remove_table_folder(spark: SparkSession, table: str) -> None:
    """The folder that a managed table of this name would have."""
    state, jvm = spark._jsparkSession.sessionState(), cast(Any, spark._jvm)
    place = state.catalog().defaultTablePath(state.sqlParser().parseTableIdentifier(table))
    folder = jvm.org.apache.hadoop.fs.Path(place)
    folder.getFileSystem(state.newHadoopConf()).delete(folder, True)


def _from_jvm(java_rdd: Any, context: SparkContext) -> RDD[Any]:
    return RDD(java_rdd, context, context.serializer)


def _bytes_encoder(context: SparkContext) -> Any:
    jvm: Any = context._jvm
    return jvm.org.apache.spark.sql.Encoders.BINARY()
