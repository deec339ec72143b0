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

-- name: tables
SHOW TABLES;

-- name: tables_in
SHOW TABLES IN ${database};

-- name: properties
SHOW TBLPROPERTIES ${table};

-- name: routes
-- For each of a shuffle's partitions, an INT that Hive sends to it.
SELECT pmod(murmur_hash(n), ${shards}), n
FROM (SELECT posexplode(split(space(${candidates}), ' ')) AS (n, nothing)) numbers;

-- name: routes.spark
SELECT pmod(hash(CAST(id AS INT)), ${shards}), min(id) FROM range(${candidates}) GROUP BY 1;

-- name: all_weights
SELECT ${columns} FROM ${model};

-- name: weight_counts
SELECT
  count(*),
  count(DISTINCT if(abs(weight) < 1e308D, feature, NULL)),
  count(if(feature = '(bias)', 1, NULL))
FROM ${model};

-- name: bias
SELECT weight FROM ${model} WHERE feature = '(bias)';

-- name: strongest
SELECT feature, weight FROM ${model} WHERE feature <> '(bias)'
ORDER BY abs(weight) DESC LIMIT ${count};

-- name: present
SELECT feature FROM ${model} WHERE feature IN (${features});

-- name: weight_counts_of_ensemble
SELECT
  count(*),
  count(DISTINCT if(
    abs(weight) < 1e308D AND modelid >= 0 AND modelid < ${models},
    concat(CAST(modelid AS STRING), ' ', feature), NULL
  )),
  count(if(feature = '(bias)', 1, NULL))
FROM ${model};

-- name: strongest_of_ensemble
-- A model that lacks the feature counts as 0 in the mean.
SELECT feature, sum(weight) / ${models} AS mean FROM ${model} WHERE feature <> '(bias)'
GROUP BY feature ORDER BY abs(mean) DESC LIMIT ${count};

-- name: weight_counts_of_labels
SELECT
  count(*),
  count(DISTINCT if(
    abs(weight) < 1e308D, concat(CAST(length(label) AS STRING), ' ', label, feature), NULL
  )),
  count(if(feature = '(bias)', 1, NULL))
FROM ${model};

-- name: bias_of_labels
SELECT label, weight FROM ${model} WHERE feature = '(bias)';

-- name: strongest_of_labels
SELECT label, feature, weight FROM ${model} WHERE feature <> '(bias)'
ORDER BY abs(weight) DESC LIMIT ${count};
