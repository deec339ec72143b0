-- Importing and exporting a plain (feature, weight) table, without its leaving the cluster.

-- name: rows
SELECT CAST(${feature} AS STRING) AS feature, CAST(${weight} AS DOUBLE) AS weight FROM ${table}

-- name: census
-- The fields of `Census`, in order. Both Hive and Spark sort NaN above every number.
SELECT
  count(*),
  count(if(feature <> '' AND abs(weight) < 1e308D, 1, NULL)),
  count(DISTINCT feature),
  count(if(weight <> 0 AND feature NOT IN (${intercepts}), 1, NULL)),
  count(if(feature IN (${intercepts}), 1, NULL)),
  max(if(feature IN (${intercepts}), weight, NULL)),
  max(if(feature IN (${intercepts}), NULL, if(feature RLIKE '^[1-9][0-9]*$', CAST(feature AS DOUBLE), 1e308D)))
FROM (${rows}) plain;

-- name: imported
SELECT feature, weight FROM (${rows}) plain WHERE weight <> 0 AND feature NOT IN (${intercepts})
UNION ALL
SELECT '(bias)' AS feature, ${bias} AS weight;

-- name: exported
SELECT if(feature = '(bias)', ${bias}, feature) AS feature, weight FROM ${model};
