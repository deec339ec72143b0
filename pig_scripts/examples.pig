-- Deal the rows to shards, once, and list the features of each shard. IPM epochs read both folders,
-- and bagging the first.
--
--   DATA            rows, as load_rows in macros.pig has them, with unique row ids from 0 up
--   SHARDS          how many
--   EXAMPLES        the folder of rows to create
--   SHARD_FEATURES  the folder of features to create
IMPORT 'macros.pig';

rows = load_rows('$DATA');
-- A multiplicative hash, so that a pattern in the row ids makes none in the shards.
examples = FOREACH rows GENERATE
  (int) (row_id % 2147483647L * 1583458089L % 2147483647L * $SHARDS / 2147483647L) AS shard,
  row_id, label, 1 AS weight, REPLACE(TRIM(features), ' +', '\u0002') AS features;
STORE examples INTO '$EXAMPLES';

items = FOREACH examples GENERATE
  shard, FLATTEN(TOKENIZE(CONCAT('(bias)\u0002', (features IS NULL ? '' : features)), '\u0002'));
names = FOREACH items GENERATE shard, REPLACE($1, ':.*', '');
shard_features = DISTINCT names PARALLEL $SHARDS;
STORE shard_features INTO '$SHARD_FEATURES';
