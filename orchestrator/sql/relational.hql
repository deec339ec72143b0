-- What the relational plan submits around the files in hive_udfs.

-- name: start_model
CREATE TABLE ${model} AS SELECT '(bias)' AS feature, ${bias} AS weight;

-- name: epoch_reports
-- A row for each of the trailers that the script wrote, and one, with no trailer, for the weights.
SELECT trailer, count(*), sum(shards), count(if(weight <> 0 OR feature = '(bias)', 1, NULL))
FROM (
  SELECT *, if(weight IS NULL AND instr(feature, '(report){') > 0, feature, NULL) AS trailer
  FROM ${model}
) marked
GROUP BY trailer;

-- name: weights
SELECT ${columns} FROM ${model} WHERE weight <> 0 OR feature = '(bias)';
