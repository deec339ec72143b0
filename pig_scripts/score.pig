-- Score rows by a join. A feature that the model lacks adds nothing, and no row is lost.
--
--   DATA         rows, as load_rows in macros.pig has them, with unique row ids
--   MODEL        from mix.pig, mix_members.pig or ipm_epoch.pig
--   PREDICTIONS  the folder to create, of (row_id, prediction)
--   TASKS        how many to run
%default TASKS 1
SET default_parallel $TASKS;
IMPORT 'macros.pig';

rows = load_rows('$DATA');
model = load_weights('$MODEL');

terms = terms_of(rows);
joined = JOIN terms BY feature LEFT OUTER, model BY feature;
products = FOREACH joined GENERATE row_id, (weight IS NULL ? 0.0 : weight * amount) AS product;
by_row = GROUP products BY row_id;

-- Every row has the bias, so in the join above it would all go to one task.
bias = FILTER model BY feature == '(bias)';
predictions = FOREACH by_row GENERATE
  group, 1.0 / (1.0 + EXP(-(SUM(products.product) + bias.weight)));
STORE predictions INTO '$PREDICTIONS';
