-- One stage of the packed plan: bring together the records that share a key, and pipe them through.
--
--   TASKS   how many to run
--   PYTHON  a Python that has hivemix, on every worker
--   ROLE    stage, or write for plain rows
DEFINE stage `$PYTHON -m pig_scripts.stage $ROLE task.json` SHIP('task.json');

by_key = GROUP records BY key PARALLEL $TASKS;
in_order = FOREACH by_key {
  sorted = ORDER records BY kind, part;
  GENERATE FLATTEN(sorted);
};
made = STREAM in_order THROUGH stage;
