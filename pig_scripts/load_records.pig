-- The start of a job of the packed plan. The pig engine joins this file, perhaps rework.pig,
-- stage.pig and one of the store_ files into a script.
--
--   INPUT  folders of records
records = LOAD '$INPUT' AS (key:long, kind:chararray, part:chararray, cell:bytearray);
