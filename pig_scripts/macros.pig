-- What the other scripts share. `IMPORT 'macros.pig';` lets a script of your own use it.

-- Lines of row id, label and features, with tabs between. The features are each `name` or
-- `name:value`, with spaces between.
DEFINE load_rows(path) RETURNS rows {
  $rows = LOAD '$path' AS (row_id:long, label:chararray, features:chararray);
};

DEFINE load_weights(path) RETURNS weights {
  $weights = LOAD '$path' AS (feature:chararray, weight:double);
};

-- Average each feature's weights, over the learners that saw it.
DEFINE mix(learned, tasks) RETURNS model {
  by_feature = GROUP $learned BY feature PARALLEL $tasks;
  $model = FOREACH by_feature GENERATE
    group AS feature, AVG($learned.weight) AS weight, COUNT($learned.weight) AS shards;
};
