-- about: One truncate empties each table that it names or cascades to, at its place in the transaction, and no other.
-- servers: pg14 pg18
-- == before
CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE child (id int PRIMARY KEY REFERENCES parent);
CREATE TABLE keyless (n int);
ALTER TABLE keyless REPLICA IDENTITY FULL;
CREATE TABLE spared (id int PRIMARY KEY);
INSERT INTO parent VALUES (1), (2);
INSERT INTO child VALUES (1);
INSERT INTO keyless VALUES (1), (1);
INSERT INTO spared VALUES (1);
-- == change
BEGIN;
INSERT INTO parent VALUES (3);
TRUNCATE parent, keyless CASCADE;
INSERT INTO parent VALUES (4);
INSERT INTO keyless VALUES (1);
COMMIT;
BEGIN;
TRUNCATE spared;
ROLLBACK;
-- == expect
{"parent": [{"id": 4}], "keyless": [{"n": 1}], "spared": [{"id": 1}]}
