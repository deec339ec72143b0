-- Bagging: draw bootstrap samples of each shard, and fit a model to each. mix_members.pig or
-- score_members.pig follows.
--
--   EXAMPLES  from examples.pig
--   SHARDS    how many it has
--   MEMBERS   the folder to create, of (modelid, feature, weight)
--   PYTHON    a Python that has hivemix, on every worker
--   OPTIONS   for the script, such as -l2 10 -bags 5
%default PYTHON 'python3'
%default OPTIONS '-seed 0'
IMPORT 'macros.pig';
DEFINE bagging `$PYTHON -m pig_scripts.bagging $OPTIONS`;

rows = load_examples('$EXAMPLES');
sent = in_shards(rows, $SHARDS);
learned = STREAM sent THROUGH bagging AS (modelid:int, feature:chararray, weight:double);
STORE learned INTO '$MEMBERS';
