-- Join the profiles, in DuckDB. The variable `files` names the folder of the contest's files.
CREATE MACRO contest_file(name, layout) AS TABLE FROM read_csv(
  getvariable('files') || '/' || name, delim = '\t', header = false, auto_detect = false,
  columns = layout
);

CREATE VIEW profiles AS
FROM contest_file('userid_profile.txt', {user: 'INT', gender: 'INT', age: 'INT'});

-- A display URL has up to 20 digits, which is too many for a BIGINT.
CREATE VIEW training AS
SELECT log.*, coalesce(gender, 0) AS gender, coalesce(age, 0) AS age
FROM contest_file('training.txt', {
  clicks: 'INT', impressions: 'INT', url: 'TEXT', ad: 'INT', advertiser: 'INT', depth: 'INT',
  position: 'INT', query: 'INT', keyword: 'INT', title: 'INT', description: 'INT', user: 'INT'
}) log
LEFT JOIN profiles USING (user);

CREATE TABLE test_lines AS
FROM contest_file('test.txt', {
  url: 'TEXT', ad: 'INT', advertiser: 'INT', depth: 'INT',
  position: 'INT', query: 'INT', keyword: 'INT', title: 'INT', description: 'INT', user: 'INT'
});

CREATE TABLE solution AS
FROM read_csv(
  getvariable('files') || '/KDD_Track2_solution.csv', header = true, auto_detect = false,
  columns = {clicks: 'INT', impressions: 'INT', part: 'TEXT'}
);

SELECT error('test.txt and the solution differ in length')
WHERE (SELECT count(*) FROM test_lines) <> (SELECT count(*) FROM solution);

-- A table keeps its file's order, as rowid. A join does not.
CREATE VIEW test AS
SELECT log.*, coalesce(gender, 0) AS gender, coalesce(age, 0) AS age, solution.*
FROM test_lines log
JOIN solution ON solution.rowid = log.rowid
LEFT JOIN profiles USING (user)
ORDER BY log.rowid;
