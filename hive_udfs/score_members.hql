-- Score feature arrays with every member, and combine each row's probabilities.
--
--   data         a table with a unique row_id, and features ARRAY<STRING>
--   members      from bagging.hql
--   mix          avg, or vote for the mean on the side of 0.5 that more members take
--   predictions  the table to create, of (row_id, prediction)
SET hive.default.fileformat=parquet;
-- The vectorised Parquet reader of Hive 4.0 misreads empty arrays.
SET hive.vectorized.execution.enabled=false;

CREATE TABLE ${predictions} AS
WITH terms AS (
  SELECT
    row_id,
    substring_index(item, ':', 1) AS feature,
    CAST(if(instr(item, ':') > 0, substr(item, instr(item, ':') + 1), '1') AS DOUBLE) AS amount
  FROM ${data}
  LATERAL VIEW explode(features) items AS item
),
products AS (
  SELECT t.row_id, m.modelid, m.weight * t.amount AS product
  FROM terms t
  JOIN ${members} m ON m.feature = t.feature
  UNION ALL
  -- So a member has its say even on a row of which it knows no feature.
  SELECT d.row_id, b.modelid, b.weight AS product
  FROM ${data} d
  CROSS JOIN (SELECT modelid, weight FROM ${members} WHERE feature = '(bias)') b
),
opinions AS (
  SELECT row_id, 1 / (1 + exp(-sum(product))) AS p FROM products GROUP BY row_id, modelid
)
SELECT row_id, ${mix} AS prediction
FROM (
  SELECT
    row_id,
    avg(p) AS avg,
    -- A tie goes to the lower side, and 0.5 itself does not vote.
    CASE
      WHEN sum(sign(p - 0.5)) > 0 THEN avg(if(p > 0.5, p, NULL))
      WHEN min(p) < 0.5 THEN avg(if(p < 0.5, p, NULL))
      ELSE max(p)
    END AS vote
  FROM opinions
  GROUP BY row_id
) mixed;
