-- The submission, and the contest's metrics for the Public lines, the Private lines and all of them.
--
--   HERE  this file's folder
DEFINE add_beaten `$PYTHON add_beaten.py` SHIP('$HERE/add_beaten.py');

predictions = LOAD '$OUT/predictions' AS (row_id:long, prediction:double);
in_order = ORDER predictions BY row_id PARALLEL 1;
submission = FOREACH in_order GENERATE prediction;
STORE submission INTO '$OUT/submission';

solution = LOAD '$OUT/solution_lines'
  AS (line:long, clicks:double, impressions:double, part:chararray);
matched = JOIN predictions BY row_id FULL OUTER, solution BY line PARALLEL $SHARDS;
ASSERT matched BY row_id IS NOT NULL AND line IS NOT NULL,
  'test.txt and the solution differ in length';

misses = FOREACH matched {
  miss = clicks / impressions - prediction;
  GENERATE FLATTEN(TOBAG(part, 'All')) AS scored, prediction AS prediction,
    clicks AS clicked, impressions - clicks AS ignored,
    impressions * ABS(miss) AS absolute, impressions * miss * miss AS squared;
};
by_prediction = GROUP misses BY (scored, prediction) PARALLEL $SHARDS;
tallies = FOREACH by_prediction GENERATE
  group.scored AS scored, SUM(misses.ignored), SUM(misses.clicked),
  SUM(misses.absolute), SUM(misses.squared), group.prediction AS prediction;

by_part = GROUP tallies BY scored;
rising = FOREACH by_part {
  sorted = ORDER tallies BY prediction;
  GENERATE FLATTEN(sorted);
};
ranked = STREAM rising THROUGH add_beaten AS (
  beaten:double, scored:chararray, ignored:double, clicked:double, absolute:double, squared:double,
  prediction:double);
paired = FOREACH ranked GENERATE *, clicked * beaten AS pairs, clicked + ignored AS shown;

parts = GROUP paired BY scored PARALLEL 1;
metrics = FOREACH parts GENERATE
  group AS part,
  SUM(paired.pairs) / (SUM(paired.clicked) * SUM(paired.ignored)) AS auc,
  SUM(paired.absolute) / SUM(paired.shown) AS nwmae,
  SQRT(SUM(paired.squared) / SUM(paired.shown)) AS wrmse;
STORE metrics INTO '$OUT/metrics';
