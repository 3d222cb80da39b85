-- about: Rows that no later change touches keep their values as columns are renamed, swapped, dropped and added.
-- servers: pg14 pg18
-- == before
CREATE TABLE t (id int PRIMARY KEY, a text, spare text, b text, c text);
INSERT INTO t VALUES (1, 'a1', 'spare1', 'b1', 'c1');
-- == change
INSERT INTO t VALUES (2, 'a2', 'spare2', 'b2', 'c2');
ALTER TABLE t DROP spare;
INSERT INTO t VALUES (3, 'a3', 'b3', 'c3');
-- == change
ALTER TABLE t RENAME id TO code;
ALTER TABLE t RENAME c TO last;
INSERT INTO t VALUES (4, 'a4', 'b4', 'c4');
-- == change
ALTER TABLE t RENAME a TO aside;
ALTER TABLE t RENAME b TO a;
ALTER TABLE t RENAME aside TO b;
DELETE FROM t WHERE code = 3;
-- == change
-- In the log, this looks just like a rename of the last column.
ALTER TABLE t DROP last, ADD fresh text;
UPDATE t SET fresh = 'new' WHERE code = 4;
-- == expect
{"t": [
  {"code": 1, "b": "a1", "a": "b1", "fresh": null},
  {"code": 2, "b": "a2", "a": "b2", "fresh": null},
  {"code": 4, "b": "a4", "a": "b4", "fresh": "new"}]}
