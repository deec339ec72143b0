-- What the scheduler adds to ipm_epoch.pig or mix_members.pig, to check it: a row for each report
-- that the script wrote, and one, with no report, for the weights.
--
--   COUNTS  the folder to create
marked = FOREACH model GENERATE
  (weight IS NULL AND INDEXOF(feature, '(report){', 0) >= 0 ? feature : '') AS report,
  shards,
  (weight IS NOT NULL AND (weight != 0.0 OR feature == '(bias)') ? 1L : 0L) AS kept;
by_report = GROUP marked BY report PARALLEL 1;
counts = FOREACH by_report GENERATE group, COUNT_STAR(marked), SUM(marked.shards), SUM(marked.kept);
STORE counts INTO '$COUNTS';
