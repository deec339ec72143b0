-- On the map side, sample the rows that were read, or deal them to shards.
DEFINE rework `$PYTHON -m pig_scripts.stage rework task.json` SHIP('task.json');
records = STREAM records THROUGH rework
  AS (key:long, kind:chararray, part:chararray, cell:bytearray);
