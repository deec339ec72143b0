-- What the hive engine submits around stage.hql. A piece named `x.spark` stands in for `x` on
-- Spark's Thrift Server.

-- name: use
USE ${database};

-- name: describe
DESCRIBE ${table};

-- name: describe_fully
DESCRIBE FORMATTED ${table};

-- name: describe_database
DESCRIBE DATABASE ${database};

-- name: add_archive
ADD ARCHIVE ${url};

-- name: create_work
CREATE TABLE ${work} (key BIGINT, kind STRING, part STRING, cell STRING)
PARTITIONED BY (relation STRING)
ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' STORED AS TEXTFILE;

-- name: drop_work
DROP TABLE IF EXISTS ${work} PURGE;

-- name: drop_relations
ALTER TABLE ${work} DROP IF EXISTS ${partitions};

-- name: partition
PARTITION (relation = ${relation})

-- name: record_settings
-- A column's name, or a filter, may hold what looks like a variable.
SET hive.variable.substitute=false;
SET hive.exec.dynamic.partition.mode=nonstrict;
-- A vectorised batch is 1,024 rows, and a record's row is a megabyte. The vectorised Parquet
-- reader of Hive 4.0 also misreads empty arrays.
SET hive.vectorized.execution.enabled=false;
-- Hive gives a script every setting as a variable, the query among them, and Linux limits those.
SET hive.script.operator.truncate.env=true;
SET hive.transform.escape.input=false;
SET hive.tez.auto.reducer.parallelism=false;
-- Each of these would add a pass over the records.
SET hive.optimize.sort.dynamic.partition.threshold=-1;
SET hive.stats.autogather=false;
SET hive.stats.column.autogather=false;
SET hive.merge.mapfiles=false;
SET hive.merge.mapredfiles=false;
SET hive.merge.tezfiles=false;

-- name: record_settings.spark
SET spark.sql.variable.substitute=false;
SET hive.exec.dynamic.partition.mode=nonstrict;

-- name: upload
INSERT INTO TABLE ${work} PARTITION (relation) VALUES ${rows};

-- name: copy_relations
INSERT INTO TABLE ${work} PARTITION (relation)
SELECT key, kind, part, cell, map(${renaming})[relation] AS relation
FROM ${source} WHERE relation IN (${relations});

-- name: load_relation
LOAD DATA INPATH ${url} INTO TABLE ${work} PARTITION (relation = ${relation});

-- name: record
(${key}, ${rest})

-- name: records
SELECT key, kind, part, cell FROM ${work} WHERE relation IN (${relations})

-- name: reworked
SELECT TRANSFORM(key, kind, part, cell, ${task})
  ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'
USING '${python} -m hive_udfs.stage rework'
AS (key BIGINT, kind STRING, part STRING, cell STRING)
  ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'
FROM (${records}) kept

-- name: rows
-- Spark would read a bare `WHERE (x)` as an alias. The condition may end in a comment.
SELECT * FROM ${table} WHERE true AND (${condition}
)

-- name: read_rows
INSERT INTO TABLE ${work} PARTITION (relation)
SELECT
  key, kind, part, cell,
  concat(if(kind IN ('report', 'error', 'trailer'), 'summary', kind), '_', ${job}) AS relation
FROM (
  SELECT TRANSFORM(${columns}) ${format}
  USING '${python} -m hive_udfs.read_rows ${task}'
  AS (key BIGINT, kind STRING, part STRING, cell STRING)
    ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'
  FROM (${rows}) source
) made;

-- name: row_format
-- With no format, Hive separates by tabs and writes nested values as JSON.

-- name: row_format.spark
ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'

-- name: send_plain
${column}

-- name: send_text
if(${column} RLIKE '[\\t\\n\\r\\\\]', concat('\\x', hex(CAST(${column} AS STRING))), ${column})

-- name: send_binary
concat('\\x', hex(${column}))

-- name: send_timestamp
substr(CAST(${column} AS STRING), 1, 26)

-- name: send_nested
${column}

-- name: send_nested.spark
to_json(${column})

-- name: send_map
if(${column} IS NULL, NULL, map_keys(${column})), map_values(${column})

-- name: send_map.spark
to_json(map_keys(${column})), to_json(map_values(${column}))

-- name: send_nothing
CAST(NULL AS STRING)

-- name: write_rows
SET hive.default.fileformat=${format};
SET hive.remove.orderby.in.subquery=false;
SET mapreduce.job.reduces=${tasks};
SET spark.sql.adaptive.coalescePartitions.enabled=false;
CREATE TABLE ${table} TBLPROPERTIES (${properties}) AS
SELECT ${columns}
FROM (
  SELECT TRANSFORM(key, kind, part, cell, ${task})
    ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'
  USING '${python} -m hive_udfs.stage write'
  AS (${cells})
    ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t'
  FROM (
    SELECT key, kind, part, cell, array(${routes})[CAST(key % ${tasks} AS INT)] AS route
    FROM (${records}) records
    DISTRIBUTE BY route SORT BY key, kind, part
  ) sent
) written;

-- name: receive_text
if(substr(${cell}, 1, 2) = '\\x', decode(unhex(substr(${cell}, 3)), 'UTF-8'), ${cell})

-- name: receive_binary
unhex(substr(${cell}, 3))

-- name: receive_plain
CAST(${cell} AS ${type})

-- name: receive_nested
json_read(${text}, ${type})

-- name: receive_nested.spark
from_json(${text}, ${type})

-- name: named
${value} AS ${name}
