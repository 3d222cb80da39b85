-- about: Columns that come, go and take each other's names while the pipeline is stopped end with the right values.
-- servers: pg14 pg18
-- == before
CREATE TABLE t (id int PRIMARY KEY, v text, gap text);
ALTER TABLE t DROP gap;
INSERT INTO t VALUES (1, 'old');
CREATE TABLE u (id int PRIMARY KEY, v text);
INSERT INTO u VALUES (1, 'old');
CREATE TABLE shifted (id int PRIMARY KEY, previous text, latest text);
INSERT INTO shifted VALUES (1, 'first', 'second');
-- == change
ALTER TABLE t ADD v_new text;
UPDATE t SET v_new = 'new';
ALTER TABLE t DROP v;
ALTER TABLE t RENAME v_new TO v;
INSERT INTO t VALUES (2, 'later');
ALTER TABLE u RENAME v TO brief;
INSERT INTO u VALUES (2, 'doomed');
ALTER TABLE u ADD x text, DROP brief;
INSERT INTO u VALUES (3, 'x');
-- The log shows the same names before and after these.
ALTER TABLE shifted DROP previous;
ALTER TABLE shifted RENAME latest TO previous;
ALTER TABLE shifted ADD latest text;
INSERT INTO shifted VALUES (2, 'p', 'l');
-- == expect
{"t": [{"id": 1, "v": "new"}, {"id": 2, "v": "later"}],
 "shifted": [{"id": 1, "previous": "second", "latest": null}, {"id": 2, "previous": "p", "latest": "l"}],
 "u": [{"id": 1, "x": null}, {"id": 2, "x": null}, {"id": 3, "x": "x"}]}
