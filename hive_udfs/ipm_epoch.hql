-- One epoch of Iterative Parameter Mixing: join, learn on each shard, average.
-- The join gives a shard each of its weights once, however many of its rows hold the feature.
--
--   examples, shard_features  from examples.hql
--   shards                    how many they have
--   previous                  the model to start from
--   model                     the table to create, of (feature, weight, shards)
--   python                    a Python that has hivemix, on every worker
--   options                   for the script, such as -epoch 2
SET hive.default.fileformat=parquet;
SET hive.remove.orderby.in.subquery=false;
SET mapreduce.job.reduces=${shards};
SET spark.sql.adaptive.coalescePartitions.enabled=false;

CREATE TABLE ${model} AS
SELECT
  translate(feature, '\uFDD0\uFDD1\uFDD2\uFDD3\uFDD4\uFDD5', '\t\n\r\002:\\') AS feature,
  avg(weight) AS weight,
  count(weight) AS shards
FROM (
  SELECT TRANSFORM(shard, row_id, label, weight, features, weights)
    ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'
  USING '${python} -m hive_udfs.sgd ${options}'
  AS (feature STRING, weight DOUBLE)
    ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'
  FROM (
    -- The order of (shard, row_id), as one number, which sorts quicker.
    SELECT *, shard * 1099511627776 + row_id AS place FROM (
      SELECT route, shard, row_id, label, weight, features, '' AS weights
      FROM ${examples}
      UNION ALL
      SELECT
        f.route, f.shard, -1 AS row_id, NULL AS label, NULL AS weight, '' AS features,
        concat(f.spelled, ':', CAST(m.weight AS STRING)) AS weights
      FROM ${shard_features} f
      JOIN ${previous} m ON m.feature = f.feature
    ) rows_and_weights
    DISTRIBUTE BY route SORT BY place
  ) sent
) learned
GROUP BY feature;
