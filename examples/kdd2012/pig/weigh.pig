-- examples.pig gives every row the weight 1. Here a row stands for its impressions.
dealt = LOAD '$OUT/dealt' AS (shard, row_id:long, label, weight, features);
training = LOAD '$OUT/training' AS (id:long, rate, text, impressions);
joined = JOIN dealt BY row_id, training BY id PARALLEL $SHARDS;
examples = FOREACH joined GENERATE shard, row_id, label, impressions, features;
STORE examples INTO '$OUT/examples';

-- With no weights to start from, each shard starts at its own click rate.
no_weights = FILTER joined BY row_id < 0L;
STORE no_weights INTO '$OUT/model_0';
