-- What the other scripts share. `IMPORT 'macros.pig';` lets a script of your own use it.
%default PYTHON 'python3'

-- Lines of row id, label and features, with tabs between. The features are each `name` or
-- `name:value`, with spaces between.
DEFINE load_rows(path) RETURNS rows {
  $rows = LOAD '$path' AS (row_id:long, label:chararray, features:chararray);
};

DEFINE load_weights(path) RETURNS weights {
  $weights = LOAD '$path' AS (feature:chararray, weight:double);
};

DEFINE load_members(path) RETURNS members {
  $members = LOAD '$path' AS (modelid:int, feature:chararray, weight:double);
};

-- The rows of examples.pig as lines for a learner, with no weights to start from.
DEFINE load_examples(path) RETURNS lines {
  examples = LOAD '$path'
    AS (shard:int, row_id:long, label:chararray, weight:chararray, features:chararray);
  $lines = FOREACH examples GENERATE *, '' AS weights;
};

-- Bring each shard's lines together, in the order that a learner needs.
DEFINE in_shards(lines, tasks) RETURNS sent {
  by_shard = GROUP $lines BY shard PARALLEL $tasks;
  $sent = FOREACH by_shard {
    sorted = ORDER $lines BY row_id;
    GENERATE FLATTEN(sorted);
  };
};

-- (row_id, feature, amount) for each feature of each row. A row with no features gets one that no
-- model has, or FLATTEN would drop it.
DEFINE terms_of(rows) RETURNS terms {
  items = FOREACH $rows GENERATE row_id,
    FLATTEN(TOKENIZE((features IS NULL OR TRIM(features) == '' ? ':0' : features), ' ')) AS item;
  $terms = FOREACH items GENERATE row_id,
    REPLACE(item, ':.*', '') AS feature,
    (item MATCHES '.*:.*' ? (double) REPLACE(item, '^[^:]*:', '') : 1.0) AS amount;
};

-- Average each feature's weights, over the learners that saw it.
DEFINE mix_by_avg(learned, tasks) RETURNS model {
  by_feature = GROUP $learned BY feature PARALLEL $tasks;
  $model = FOREACH by_feature GENERATE
    group AS feature, AVG($learned.weight) AS weight, COUNT($learned.weight) AS shards;
};

DEFINE mix(learned, tasks) RETURNS model {
  $model = mix_by_avg($learned, $tasks);
};

-- Average only the weights whose sign is the more common. A tie goes to the negative side, and a
-- zero does not vote. PYTHON is a Python that has hivemix, on every worker.
DEFINE mix_by_vote(learned, tasks) RETURNS model {
  DEFINE WeightVoteAvg `$PYTHON -m pig_scripts.weight_vote_avg`;
  pairs = FOREACH $learned GENERATE feature, weight;
  by_feature = GROUP pairs BY feature PARALLEL $tasks;
  together = FOREACH by_feature GENERATE FLATTEN(pairs);
  $model = STREAM together THROUGH WeightVoteAvg AS (feature:chararray, weight:double, shards:long);
};
