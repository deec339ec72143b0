-- One stage of the packed plan: bring together the records that share a key, and pipe them through.
--
--   records     a table of (key, kind, part, cell)
--   results     the table to create, of the same columns
--   python      a Python that has hivemix, on every worker
--   options     the name of the stage, and the JSON file of its parameters
SET hive.default.fileformat=parquet;
SET hive.remove.orderby.in.subquery=false;

CREATE TABLE ${results} AS
SELECT TRANSFORM(key, kind, part, cell)
  ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'
USING '${python} -m hive_udfs.stage ${options}'
AS (key BIGINT, kind STRING, part STRING, cell STRING)
  ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'
FROM (
  SELECT key, kind, part, cell FROM ${records} DISTRIBUTE BY key SORT BY key, kind, part
) sent;
