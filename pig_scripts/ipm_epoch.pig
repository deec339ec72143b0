-- One epoch of Iterative Parameter Mixing: join, learn on each shard, mix.
-- The join gives a shard each of its weights once, however many of its rows hold the feature.
--
--   EXAMPLES, SHARD_FEATURES  from examples.pig
--   SHARDS                    how many they have
--   PREVIOUS                  the model to start from
--   MODEL                     the folder to create, of (feature, weight, shards)
--   PYTHON                    a Python that has hivemix, on every worker
--   OPTIONS                   for the script, such as -epoch 2
--   MIX                       avg or vote
%default MIX 'avg'
%default PYTHON 'python3'
%default OPTIONS '-epoch 2'
IMPORT 'macros.pig';
DEFINE sgd `$PYTHON sgd.py $OPTIONS` SHIP('sgd.py');

rows = load_examples('$EXAMPLES');
shard_features = LOAD '$SHARD_FEATURES' AS (shard:int, feature:chararray);
previous = load_weights('$PREVIOUS');

joined = JOIN previous BY feature, shard_features BY feature PARALLEL $SHARDS;
-- To the script, \N is NULL. A line with weights and a NULL label is not a row.
starts = FOREACH joined GENERATE
  shard, -1L AS row_id, '\\N' AS label, '\\N' AS weight, '' AS features,
  CONCAT(previous::feature, ':', (chararray) previous::weight) AS weights;
lines = UNION rows, starts;

sent = in_shards(lines, $SHARDS);
learned = STREAM sent THROUGH sgd AS (feature:chararray, weight:double);
model = mix_by_$MIX(learned, $SHARDS);
STORE model INTO '$MODEL';
