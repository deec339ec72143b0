-- One stage of the packed plan: bring together the records that share a key, and pipe them through.
-- The hive engine fills in the variables.
--
--   work     the table of (key, kind, part, cell), with a partition for each relation
--   records  a query for the input
--   job      a number for the output's partitions
--   tasks    how many to run
--   routes   for each of them, a value that DISTRIBUTE BY sends to it alone
--   python   a Python that has hivemix, on every worker
--   task     the stage and its parameters
SET hive.exec.dynamic.partition.mode=nonstrict;
SET hive.remove.orderby.in.subquery=false;
SET mapreduce.job.reduces=${tasks};
SET spark.sql.adaptive.coalescePartitions.enabled=false;

INSERT INTO TABLE ${work} PARTITION (relation)
SELECT
  key, kind, part, cell,
  concat(if(kind IN ('report', 'error', 'trailer'), 'summary', kind), '_', ${job}) AS relation
FROM (
  SELECT TRANSFORM(key, kind, part, cell, ${task})
    ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'
  USING '${python} -m hive_udfs.stage stage'
  AS (key BIGINT, kind STRING, part STRING, cell STRING)
    ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'
  FROM (
    SELECT key, kind, part, cell, array(${routes})[CAST(key % ${tasks} AS INT)] AS route
    FROM (${records}) records
    DISTRIBUTE BY route SORT BY key, kind, part
  ) sent
) made;
