-- Parameter Mixing: one model from many learners' weights.
--
--   WEIGHTS  from train.pig
--   MODEL    the folder to create, of (feature, weight, shards)
--   TASKS    how many to run
%default TASKS 1
IMPORT 'macros.pig';

learned = load_weights('$WEIGHTS');
model = mix(learned, $TASKS);
STORE model INTO '$MODEL';
