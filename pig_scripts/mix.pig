-- Parameter Mixing: one model from many learners' weights.
--
--   WEIGHTS  from train.pig
--   MODEL    the folder to create, of (feature, weight, shards)
--   TASKS    how many to run
--   MIX      avg or vote
--   PYTHON   for the vote, a Python that has hivemix, on every worker
%default MIX 'avg'
%default TASKS 1
IMPORT 'macros.pig';

learned = load_weights('$WEIGHTS');
model = mix_by_$MIX(learned, $TASKS);
STORE model INTO '$MODEL';
