-- The same epoch as ipm_epoch.hql, in its classic and much slower form: a weight list for each row.
-- It takes the same variables, and needs no shard_features.
SET hive.default.fileformat=parquet;
SET hive.remove.orderby.in.subquery=false;
SET mapreduce.job.reduces=${shards};
SET spark.sql.adaptive.coalescePartitions.enabled=false;

CREATE TABLE ${model} AS
WITH terms AS (
  SELECT row_id, substring_index(item, ':', 1) AS spelled
  FROM ${examples}
  LATERAL VIEW explode(split(features, '\002')) items AS item
),
known AS (
  SELECT spelled, concat(spelled, ':', CAST(weight AS STRING)) AS item
  FROM (
    SELECT translate(feature, '\t\n\r\002:\\', '\uFDD0\uFDD1\uFDD2\uFDD3\uFDD4\uFDD5') AS spelled, weight
    FROM ${previous}
  ) renamed
),
lists AS (
  SELECT t.row_id, concat_ws('\002', collect_list(k.item)) AS weights
  FROM terms t
  JOIN known k ON k.spelled = t.spelled
  GROUP BY t.row_id
),
-- Every row has the bias, so in the join above it would all go to one task.
bias AS (
  SELECT max(concat(feature, ':', CAST(weight AS STRING))) AS item
  FROM ${previous}
  WHERE feature = '(bias)'
)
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
    SELECT
      e.route, e.shard, e.row_id, e.label, e.weight, e.features,
      concat_ws('\002', b.item, l.weights) AS weights
    FROM ${examples} e
    LEFT JOIN lists l ON l.row_id = e.row_id
    CROSS JOIN bias b
    DISTRIBUTE BY route SORT BY shard, row_id
  ) sent
) learned
GROUP BY feature;
