-- What the scheduler submits around the files in hive_udfs. A piece named `x.spark` stands in for
-- `x` on Spark.

-- name: store
SET hive.default.fileformat=parquet;
CREATE TABLE ${table} TBLPROPERTIES (${properties}) AS SELECT * FROM ${source};

-- name: count
SELECT count(*) FROM ${table};

-- name: rename
ALTER TABLE ${table} RENAME TO ${name};

-- name: drop
DROP TABLE ${table};

-- name: claim_folder
CREATE TABLE ${table} (nothing INT);

-- name: properties
SHOW TBLPROPERTIES ${table};

-- name: routes
-- For each of a shuffle's partitions, an INT that Hive sends to it.
SELECT pmod(murmur_hash(n), ${shards}), n
FROM (SELECT posexplode(split(space(${candidates}), ' ')) AS (n, nothing)) numbers;

-- name: routes.spark
SELECT pmod(hash(CAST(id AS INT)), ${shards}), min(id) FROM range(${candidates}) GROUP BY 1;

-- name: start_model
CREATE TABLE ${model} AS SELECT '(bias)' AS feature, ${bias} AS weight;

-- name: epoch_reports
-- A row for each of the trailers that the script wrote, and one, with no trailer, for the weights.
SELECT
  if(weight IS NULL, feature, NULL), count(*), sum(shards),
  count(if(weight <> 0 OR feature = '(bias)', 1, NULL))
FROM ${model}
GROUP BY if(weight IS NULL, feature, NULL);

-- name: weights
SELECT feature, weight FROM ${model} WHERE weight <> 0 OR feature = '(bias)';

-- name: all_weights
SELECT feature, weight FROM ${model};

-- name: weight_counts
SELECT
  count(*),
  count(DISTINCT if(abs(weight) < 1e308D, feature, NULL)),
  max(if(feature = '(bias)', weight, NULL))
FROM ${model};

-- name: bias
SELECT weight FROM ${model} WHERE feature = '(bias)';

-- name: strongest
SELECT feature, weight FROM ${model} WHERE feature <> '(bias)'
ORDER BY abs(weight) DESC LIMIT ${count};
