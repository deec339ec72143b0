-- One model from many. Each feature is mixed over the members that have it.
--
--   MEMBERS  from bagging.pig
--   MIX      avg, or vote for the mean of the weights whose sign is the more common
--   MODEL    the folder to create, of (feature, weight, shards), where shards counts those members
--   TASKS    how many to run
--   PYTHON   for the vote, a Python that has hivemix, on every worker
%default MIX 'avg'
%default TASKS 1
IMPORT 'macros.pig';

members = load_members('$MEMBERS');
model = mix_by_$MIX(members, $TASKS);
STORE model INTO '$MODEL';
