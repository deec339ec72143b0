-- Score feature arrays by a join. A feature that the model lacks adds nothing, and no row is lost.
--
--   data         a table with a unique row_id, and features ARRAY<STRING>
--   model        a table of (feature, weight)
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
  LATERAL VIEW OUTER explode(features) items AS item
),
sums AS (
  SELECT t.row_id, coalesce(sum(m.weight * t.amount), 0) AS total
  FROM terms t
  LEFT JOIN ${model} m ON m.feature = t.feature
  GROUP BY t.row_id
),
-- Every row has the bias, so in the join above it would all go to one task.
bias AS (
  SELECT coalesce(max(weight), 0) AS weight FROM ${model} WHERE feature = '(bias)'
)
SELECT s.row_id, 1 / (1 + exp(-(s.total + b.weight))) AS prediction
FROM sums s
CROSS JOIN bias b;
