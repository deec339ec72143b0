-- One model from many. Each feature is mixed over the members that have it.
--
--   members  a table of (feature, weight), such as bagging.hql makes
--   mix      avg, or vote for the mean of the weights whose sign is the more common
--   model    the table to create, of (feature, weight, shards), where shards counts those members
SET hive.default.fileformat=parquet;

CREATE TABLE ${model} AS
SELECT feature, ${mix} AS weight, shards
FROM (
  SELECT
    feature,
    avg(weight) AS avg,
    -- As in Hivemall's voted_avg, a tie goes to the negative side and a zero does not vote.
    CASE
      WHEN sum(sign(weight)) > 0 THEN avg(if(weight > 0, weight, NULL))
      WHEN min(weight) < 0 THEN avg(if(weight < 0, weight, NULL))
      ELSE max(weight)
    END AS vote,
    count(weight) AS shards
  FROM ${members}
  GROUP BY feature
) mixed;
