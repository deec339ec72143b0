-- Deal the rows to shards, once, and list the features of each shard. IPM epochs read both tables,
-- and bagging the first.
--
--   data            a table with a unique row_id from 0 to 10^12, features ARRAY<STRING> and a label
--   shards          how many
--   examples        the table of rows to create
--   shard_features  the table of features to create
SET hive.default.fileformat=parquet;
-- The vectorised Parquet reader of Hive 4.0 misreads empty arrays.
SET hive.vectorized.execution.enabled=false;

CREATE TABLE ${examples} AS
SELECT
  r.route,
  d.shard,
  row_id,
  label,
  CAST(1 AS DOUBLE) AS weight,
  -- Tabs, line breaks and backslashes travel as stand-ins, which translate() turns back.
  replace(replace(replace(replace(
    array_join(features, '\002'), '\t', '\uFDD0'), '\n', '\uFDD1'), '\r', '\uFDD2'), '\\', '\uFDD5'
  ) AS features
FROM (
  SELECT
    CAST(crc32(md5(CAST(row_id AS STRING))) % ${shards} AS INT) AS shard,
    CAST(row_id AS BIGINT) AS row_id,
    CAST(label AS DOUBLE) AS label,
    features
  FROM ${data}
) d
-- Shard numbers would collide in a shuffle, so each gets a route that hashes to a task of its own.
JOIN (
  SELECT pmod(hash(n), ${shards}) AS shard, min(n) AS route
  FROM (SELECT posexplode(split(space(40 * ${shards}), ' ')) AS (n, nothing)) numbers
  GROUP BY pmod(hash(n), ${shards})
) r ON r.shard = d.shard;

CREATE TABLE ${shard_features} AS
SELECT
  route,
  shard,
  translate(spelled, '\uFDD0\uFDD1\uFDD2\uFDD3\uFDD4\uFDD5', '\t\n\r\002:\\') AS feature,
  spelled
FROM (
  SELECT DISTINCT route, shard, substring_index(item, ':', 1) AS spelled
  FROM ${examples}
  LATERAL VIEW explode(split(concat('(bias)\002', features), '\002')) items AS item
  WHERE item <> ''
) listed;
