-- about: A domain takes its base type's form and an enum its label, also when nested in each other or in arrays.
-- servers: pg14 pg18
-- == before
CREATE TYPE mood AS ENUM ('calm', 'NULL', 'so, "so"');
CREATE DOMAIN amount AS int;
CREATE DOMAIN positive AS amount CHECK (VALUE > 0);
CREATE DOMAIN moment AS timestamptz;
CREATE DOMAIN blob AS bytea;
CREATE DOMAIN document AS jsonb;
CREATE DOMAIN pair AS int[];
CREATE DOMAIN feeling AS mood;
CREATE TABLE plain (id positive PRIMARY KEY, at moment, raw blob, doc document, two pair, m mood, f feeling);
CREATE TABLE listed (id int PRIMARY KEY, counts positive[], ats moment[], moods mood[], pairs pair[]);
INSERT INTO plain VALUES (1, '2026-03-04 05:06:07+01', '\xff00', '{"a": [1.0]}', '{1,2}', 'so, "so"', 'NULL');
INSERT INTO listed VALUES (
  1, '{{1,2},{3,NULL}}', '{"2026-03-04 05:06:07.5+00"}', ARRAY['calm', 'NULL', NULL, 'so, "so"']::mood[],
  '{"{1,2}","{3}",NULL}'
);
-- == change
UPDATE plain SET id = 2;
UPDATE listed SET id = 2;
ALTER TYPE mood ADD VALUE 'new';
INSERT INTO plain (id, m) VALUES (3, 'new');
-- == expect
{"plain": [
  {"id": 2, "at": "2026-03-04T04:06:07Z", "raw": "/wA=", "doc": {"a": [1.0]}, "two": [1, 2], "m": "so, \"so\"", "f": "NULL"},
  {"id": 3, "at": null, "raw": null, "doc": null, "two": null, "m": "new", "f": null}],
 "listed": [
  {"id": 2, "counts": [[1, 2], [3, null]], "ats": ["2026-03-04T05:06:07.5Z"],
   "moods": ["calm", "NULL", null, "so, \"so\""], "pairs": [[1, 2], [3], null]}]}
