-- Bagging: draw bootstrap samples of each shard, and fit a model to each. mix_members.hql or
-- score_members.hql follows.
--
--   examples  from examples.hql
--   shards    how many it has
--   members   the table to create, of (modelid, feature, weight)
--   python    a Python that has hivemix, on every worker
--   options   for the script, such as -l2 1, or -epochs=1 -bags=5 for five SGD learners a shard
SET hive.default.fileformat=parquet;
SET hive.remove.orderby.in.subquery=false;
SET mapreduce.job.reduces=${shards};
SET spark.sql.adaptive.coalescePartitions.enabled=false;

CREATE TABLE ${members} AS
SELECT
  modelid,
  translate(feature, '\uFDD0\uFDD1\uFDD2\uFDD3\uFDD4\uFDD5', '\t\n\r\002:\\') AS feature,
  weight
FROM (
  SELECT TRANSFORM(shard, row_id, label, weight, features, weights)
    ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'
  USING '${python} -m hive_udfs.bagging ${options}'
  AS (modelid INT, feature STRING, weight DOUBLE)
    ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'
  FROM (
    SELECT route, shard, row_id, label, weight, features, '' AS weights
    FROM ${examples}
    DISTRIBUTE BY route SORT BY shard, row_id
  ) sent
) learned;
