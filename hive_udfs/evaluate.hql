-- Log loss and the exact AUC, in which a tie counts half.
--
--   data         a table with a unique row_id, and a label of 1, 0 or -1
--   predictions  from score.hql
WITH tallies AS (
  SELECT
    p.prediction,
    -- Bands let many tasks share the sort.
    floor(p.prediction * 4096) AS band,
    count(*) AS examples,
    sum(CAST(greatest(d.label, 0) AS DOUBLE)) AS positives,
    sum(CAST(1 - greatest(d.label, 0) AS DOUBLE)) AS negatives
  FROM ${data} d
  JOIN ${predictions} p ON p.row_id = d.row_id
  GROUP BY p.prediction
),
ranked AS (
  SELECT *, sum(negatives) OVER (PARTITION BY band ORDER BY prediction) - negatives / 2 AS beaten
  FROM tallies
),
bands AS (
  SELECT
    band,
    sum(examples) AS examples,
    sum(positives) AS positives,
    sum(negatives) AS negatives,
    sum(positives * beaten) AS pairs,
    -sum(
      positives * ln(greatest(prediction, 1e-15)) + negatives * ln(greatest(1 - prediction, 1e-15))
    ) AS loss
  FROM ranked
  GROUP BY band
),
stacked AS (
  SELECT *, sum(negatives) OVER (ORDER BY band) - negatives AS beaten FROM bands
)
SELECT
  sum(examples) AS examples,
  sum(loss) / sum(positives + negatives) AS logloss,
  sum(pairs + positives * beaten) / nullif(sum(positives) * sum(negatives), 0) AS auc
FROM stacked;
