-- The contest's files as tables, and their rows as feature arrays.
--
--   files  a folder that holds training, test, profiles and solution, each a folder of one plain file
SET hive.default.fileformat=parquet;

-- A display URL has up to 20 digits, which is too many for a BIGINT.
CREATE EXTERNAL TABLE training_file (
  clicks INT, impressions INT, url STRING, ad INT, advertiser INT, depth INT, position INT,
  query INT, keyword INT, title INT, description INT, user_id INT
) ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' STORED AS TEXTFILE LOCATION '${files}/training';

CREATE EXTERNAL TABLE test_file (
  url STRING, ad INT, advertiser INT, depth INT, position INT,
  query INT, keyword INT, title INT, description INT, user_id INT
) ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' STORED AS TEXTFILE LOCATION '${files}/test';

CREATE EXTERNAL TABLE profiles (user_id INT, gender INT, age INT)
ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' STORED AS TEXTFILE LOCATION '${files}/profiles';

CREATE EXTERNAL TABLE solution_file (clicks INT, impressions INT, part STRING)
ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' STORED AS TEXTFILE LOCATION '${files}/solution';

-- A row's id is the offset of its line, which is in file order however the file is split.
CREATE TABLE ad_log AS
SELECT
  tested, row_id, clicks / impressions AS label, impressions,
  array(
    concat('url#', url), concat('ad#', ad), concat('advertiser#', advertiser),
    concat('depth#', depth), concat('position#', position), concat('query#', query),
    concat('keyword#', keyword), concat('title#', title), concat('description#', description),
    concat('user#', l.user_id), concat('gender#', nvl(gender, 0)), concat('age#', nvl(age, 0))
  ) AS features
FROM (
  SELECT false AS tested, BLOCK__OFFSET__INSIDE__FILE AS row_id, * FROM training_file
  UNION ALL
  SELECT true AS tested, BLOCK__OFFSET__INSIDE__FILE AS row_id, NULL AS clicks, NULL AS impressions, *
  FROM test_file
) l
-- User 0 is everyone unidentified. Keys that match no profile spread those rows over the tasks.
LEFT JOIN profiles p ON p.user_id = if(l.user_id = 0, -1 - row_id, l.user_id);

CREATE VIEW training AS SELECT * FROM ad_log WHERE NOT tested;
CREATE VIEW test AS SELECT * FROM ad_log WHERE tested;
