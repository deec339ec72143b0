-- Number the lines of the test file and of the solution.
--
--   FILES  the folder of the contest's files
--   OUT    the folder for all that the pipeline makes
--
-- RANK counts task by task, and Hadoop gives the first task the largest split, which can be the
-- file's last. So each of these two files is read as one split.
SET mapreduce.input.fileinputformat.split.minsize '1000000000000';

test = LOAD '$FILES/test.txt';
test_lines = RANK test;
STORE test_lines INTO '$OUT/test_lines';

solution = LOAD '$FILES/KDD_Track2_solution.csv' USING PigStorage(',');
with_header = RANK solution;
below_header = FILTER with_header BY $0 > 1L;
solution_lines = FOREACH below_header GENERATE $0 - 1L, $1, $2, $3;
STORE solution_lines INTO '$OUT/solution_lines';
