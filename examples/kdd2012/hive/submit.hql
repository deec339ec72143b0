-- The submission, and the contest's metrics for the Public lines, the Private lines and all of them.
--
--   out  the folder to hold the folder submission

-- Hive 4.0 would put the rows in its cache of results, and write nothing to the folder.
SET hive.query.results.cache.enabled=false;

INSERT OVERWRITE DIRECTORY '${out}/submission' STORED AS TEXTFILE
SELECT prediction FROM predictions ORDER BY row_id;

WITH submission AS (
  SELECT row_number() OVER (ORDER BY row_id) AS line, prediction FROM predictions
),
solution AS (
  SELECT row_number() OVER (ORDER BY place) AS line, clicks, impressions, part
  FROM (SELECT BLOCK__OFFSET__INSIDE__FILE AS place, * FROM solution_file) placed
  WHERE place > 0
),
matched AS (
  SELECT part, prediction, clicks, impressions, clicks / impressions - prediction AS miss
  FROM submission p
  FULL JOIN solution s ON s.line = p.line
  -- The query fails unless both have as many lines.
  WHERE assert_true(coalesce(s.line, -1) = coalesce(p.line, -2)) IS NULL
),
tallies AS (
  SELECT
    scored, prediction,
    sum(CAST(clicks AS DOUBLE)) AS clicked,
    sum(CAST(impressions - clicks AS DOUBLE)) AS ignored,
    sum(impressions * abs(miss)) AS absolute,
    sum(impressions * miss * miss) AS squared
  FROM matched
  LATERAL VIEW explode(array(part, 'All')) parts AS scored
  GROUP BY scored, prediction
),
-- A click beats the impressions without one that score lower, and half of those that tie.
ranked AS (
  SELECT *, sum(ignored) OVER (PARTITION BY scored ORDER BY prediction) - ignored / 2 AS beaten
  FROM tallies
)
SELECT
  scored AS part,
  sum(clicked * beaten) / (sum(clicked) * sum(ignored)) AS auc,
  sum(absolute) / sum(clicked + ignored) AS nwmae,
  sqrt(sum(squared) / sum(clicked + ignored)) AS wrmse
FROM ranked
GROUP BY scored;
