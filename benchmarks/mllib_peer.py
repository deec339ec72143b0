"""MLlib's logistic regression on hashed categories, as a whole command.

python mllib_peer.py train DATA MODEL ITERATIONS
python mllib_peer.py evaluate DATA MODEL
"""

import os
import sys

from pyspark.ml.classification import LogisticRegression, LogisticRegressionModel
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.feature import FeatureHasher
from pyspark.sql import SparkSession

L2 = 20


def main(action: str, data: str, model: str, iterations: str = "0") -> None:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.master": "local[2]",
        "spark.driver.memory": "8g",
        "spark.driver.maxResultSize": "0",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC -XX:MetaspaceSize=256m",
        "spark.shuffle.compress": "false",
        "spark.broadcast.compress": "false",
        "spark.ui.enabled": "false",
    }
    rows = SparkSession.builder.config(map={**settings}).getOrCreate().read.parquet(data)
    names = [name for name in rows.columns if name != "click"]
    hasher = FeatureHasher(numFeatures=1 << 22, inputCols=names, categoricalCols=names)
    hashed = hasher.setOutputCol("features").transform(rows).select("click", "features")
    if action == "evaluate":
        scored = LogisticRegressionModel.load(model).transform(hashed)
        judge = MulticlassClassificationEvaluator(labelCol="click")
        print(judge.evaluate(scored, {judge.metricName: "logLoss"}))
        return
    learner = LogisticRegression(
        labelCol="click",
        regParam=L2 / rows.count(),
        maxIter=int(iterations),
        standardization=False,
        maxBlockSizeInMB=64,  # with the cache below, the quickest of the settings tried
    )
    learner.fit(hashed.cache()).write().overwrite().save(model)


if __name__ == "__main__":
    main(*sys.argv[1:])
