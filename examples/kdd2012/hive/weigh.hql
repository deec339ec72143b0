-- examples.hql gives every row the weight 1. Here a row stands for its impressions.
CREATE TABLE examples AS
SELECT d.route, d.shard, d.row_id, d.label, CAST(t.impressions AS DOUBLE) AS weight, d.features
FROM dealt d
JOIN training t ON t.row_id = d.row_id;

-- With no weights to start from, each shard starts at its own click rate.
CREATE TABLE model_0 (feature STRING, weight DOUBLE);
