-- about: Two tables that swap names each keep their own rows.
-- servers: pg14 pg18
-- == before
CREATE TABLE blue (id int PRIMARY KEY, v text);
CREATE TABLE green (id int PRIMARY KEY, n int);
INSERT INTO blue VALUES (1, 'was blue');
INSERT INTO green VALUES (1, 10);
-- == change
BEGIN;
ALTER TABLE blue RENAME TO aside;
ALTER TABLE green RENAME TO blue;
ALTER TABLE aside RENAME TO green;
COMMIT;
INSERT INTO blue VALUES (2, 20);
-- == change
INSERT INTO green VALUES (2, 'is green');
-- == expect
{"blue": [{"id": 1, "n": 10}, {"id": 2, "n": 20}],
 "green": [{"id": 1, "v": "was blue"}, {"id": 2, "v": "is green"}]}
