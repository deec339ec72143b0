-- Parameter Mixing in one query: each map task learns from its own split, and avg() mixes them.
--
--   data     a table with features ARRAY<STRING>, each name or name:value, and a label of 1, 0 or -1
--   model    the table to create, of (feature, weight, shards)
--   python   a Python that has hivemix, on every worker
--   options  for the script, such as -rate 0.05 or -seed 0
SET hive.default.fileformat=parquet;
-- The vectorised Parquet reader of Hive 4.0 misreads empty arrays.
SET hive.vectorized.execution.enabled=false;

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
    SELECT
      0 AS shard,
      -1 AS row_id,
      label,
      1 AS weight,
      -- Tabs, line breaks and backslashes travel as stand-ins, which translate() turns back.
      replace(replace(replace(replace(
        array_join(features, '\002'), '\t', '\uFDD0'), '\n', '\uFDD1'), '\r', '\uFDD2'), '\\', '\uFDD5'
      ) AS features,
      '' AS weights
    FROM ${data}
  ) sent
) learned
GROUP BY feature;
