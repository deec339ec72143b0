-- Score rows with every member, and combine each row's probabilities.
--
--   DATA         rows, as load_rows in macros.pig has them, with unique row ids
--   MEMBERS      from bagging.pig
--   MIX          avg, or vote for the mean on the side of 0.5 that more members take
--   PREDICTIONS  the folder to create, of (row_id, prediction)
--   TASKS        how many to run
--   PYTHON       for the vote, a Python that has hivemix, on every worker
%default MIX 'avg'
%default TASKS 1
SET default_parallel $TASKS;
IMPORT 'macros.pig';

rows = load_rows('$DATA');
members = load_members('$MEMBERS');

terms = terms_of(rows);
joined = JOIN members BY feature, terms BY feature;
from_terms = FOREACH joined GENERATE row_id, modelid, weight * amount AS product;

-- So a member has its say even on a row of which it knows no feature.
biases = FILTER members BY feature == '(bias)';
crossed = JOIN rows BY 1, biases BY 1 USING 'replicated';
from_biases = FOREACH crossed GENERATE row_id, modelid, weight AS product;

products = UNION from_terms, from_biases;
by_member = GROUP products BY (row_id, modelid);
-- Less 0.5, a probability's side is its sign, so the rules for weights serve for rows too.
opinions = FOREACH by_member GENERATE
  (chararray) group.row_id AS feature, 1.0 / (1.0 + EXP(-SUM(products.product))) - 0.5 AS weight;
mixed = mix_by_$MIX(opinions, $TASKS);
predictions = FOREACH mixed GENERATE feature, weight + 0.5;
STORE predictions INTO '$PREDICTIONS';
