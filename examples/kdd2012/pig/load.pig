-- Join the profiles, and write the rows as examples.pig and score.pig read them.
SET default_parallel $SHARDS;

DEFINE with_features(log, profiles) RETURNS rows {
  -- User 0 is everyone unidentified. Keys that match no profile spread those rows over the tasks.
  joined = JOIN $log BY (user == '0' ? (chararray) (-row_id) : user) LEFT OUTER, $profiles BY id;
  $rows = FOREACH joined GENERATE
    row_id, clicks / impressions,
    CONCAT(
      'url#', url, ' ad#', ad, ' advertiser#', advertiser, ' depth#', depth,
      ' position#', position, ' query#', query, ' keyword#', keyword, ' title#', title,
      ' description#', description, ' user#', user,
      ' gender#', (gender IS NULL ? '0' : gender), ' age#', (age IS NULL ? '0' : age)),
    impressions;
};

profiles = LOAD '$FILES/userid_profile.txt' AS (id:chararray, gender:chararray, age:chararray);

-- Ids stay text: a display URL has up to 20 digits, which is too many for a long.
training_file = LOAD '$FILES/training.txt' AS (
  clicks:double, impressions:double, url:chararray, ad:chararray, advertiser:chararray,
  depth:chararray, position:chararray, query:chararray, keyword:chararray, title:chararray,
  description:chararray, user:chararray);
-- These ids need only be unique, so many tasks can number them.
ranked = RANK training_file;
training_log = FOREACH ranked GENERATE $0 AS row_id, clicks .. user;
training = with_features(training_log, profiles);
STORE training INTO '$OUT/training';

test_lines = LOAD '$OUT/test_lines' AS (
  row_id:long, url:chararray, ad:chararray, advertiser:chararray,
  depth:chararray, position:chararray, query:chararray, keyword:chararray, title:chararray,
  description:chararray, user:chararray);
test_log = FOREACH test_lines GENERATE *, (double) NULL AS clicks, (double) NULL AS impressions;
test = with_features(test_log, profiles);
STORE test INTO '$OUT/test';
