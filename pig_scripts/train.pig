-- Map-only SGD: each task learns from its own split, and emits (feature, weight). mix.pig follows.
--
--   DATA     rows, as load_rows in macros.pig has them
--   WEIGHTS  the folder to create
--   PYTHON   a Python that has hivemix, on every worker
--   OPTIONS  for the script, such as -rate 0.05
%default PYTHON 'python3'
%default OPTIONS '-seed 0'
IMPORT 'macros.pig';
DEFINE sgd `$PYTHON sgd.py $OPTIONS` SHIP('sgd.py');

rows = load_rows('$DATA');
sent = FOREACH rows GENERATE 0, -1, label, 1, REPLACE(TRIM(features), ' +', '\u0002'), '';
learned = STREAM sent THROUGH sgd AS (feature:chararray, weight:double);
STORE learned INTO '$WEIGHTS';
