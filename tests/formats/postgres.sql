CREATE EXTENSION hstore;
CREATE EXTENSION ltree;
CREATE EXTENSION citext;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN price AS numeric(6, 2);
CREATE DOMAIN counter AS int;

CREATE TABLE numbers (id int PRIMARY KEY, yes boolean, small smallint, big bigint, object oid, single real,
    twice double precision, fixed numeric(30, 4), whole numeric(5), free numeric, hundreds numeric(5, -2), cash money,
    price price, counter counter);
INSERT INTO numbers VALUES
    (1, true, -32768, 9223372036854775807, 4294967295, 1.1, 0.1, 12.5, 128, 1.50, 1200, 1234.56, 9.99, 7),
    (2, false, 0, -9223372036854775808, 0, 1e20, 5, -12345678901234567890123456.7891, -128, -1e40, -100, -0.01, 0, 0),
    (3, NULL, NULL, NULL, NULL, 'NaN', 'Infinity', 'NaN', -129, 'NaN', 0, 0, NULL, NULL),
    (4, NULL, NULL, NULL, NULL, '-Infinity', 1e-7, 0, 0, 'Infinity', NULL, NULL, NULL, NULL);

CREATE TABLE times (id int PRIMARY KEY, day date, clock time, clock0 time(0), clock3 time(3), zoned_clock timetz,
    moment timestamp, moment0 timestamp(0), moment3 timestamp(3), instant timestamptz, instant0 timestamptz(0),
    instant3 timestamptz(3), span interval);
INSERT INTO times VALUES
    (1, '2026-03-04', '05:06:07.12', '05:06:07', '05:06:07.12', '05:06:07.12+02', '2026-03-04 05:06:07.12',
        '2026-03-04 05:06:07', '2026-03-04 05:06:07.12', '2026-03-04 05:06:07.12+02', '2026-03-04 05:06:07Z',
        '2026-03-04 05:06:07.12Z', '1 year 2 months 3 days 04:05:06.5'),
    (2, '1969-12-31', '24:00', '00:00', '24:00', '23:00-05:30', '1969-12-31 23:59:59.999999', '1500-01-01',
        '1969-12-31 23:59:59.999', '1969-12-31 23:59:59Z', '1500-01-01Z', '2026-03-04Z', '-1 month 2 days -00:00:00.5'),
    (3, 'infinity', NULL, NULL, NULL, '00:30+01', 'infinity', 'infinity', 'infinity', 'infinity', NULL, NULL, '0'),
    (4, '-infinity', NULL, NULL, NULL, NULL, '-infinity', NULL, '-infinity', '-infinity', NULL, NULL, '178000000 years'),
    (5, '0044-03-15 BC', NULL, NULL, NULL, NULL, '0044-03-15 BC', NULL, NULL, '0044-03-15Z BC', NULL, NULL, NULL),
    (6, '12345-01-01', NULL, NULL, NULL, NULL, '12345-01-01', NULL, NULL, '12345-01-01Z', NULL, NULL, NULL);

CREATE TABLE texts (id int PRIMARY KEY, plain text, short varchar(9), padded char(4), raw bytea, flag bit(1),
    bits bit(10), some_bits varbit(20), any_bits varbit, uid uuid, doc json, tree jsonb, page xml, mood mood,
    address inet, network cidr, mac macaddr, spot point, ints int4range, days daterange, moments tstzrange,
    pairs hstore, path ltree, caseless citext, words tsvector, pair pair, box box, label name, letter "char");
INSERT INTO texts VALUES
    (1, E'é😀 "a"\n\\', 'b', 'c', '\x00ff', '1', '1000000011', '101', '100000000',
        'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"b": 1,  "a": [1.50]}', '{"b": "x, y:z", "a": [1.50, null]}', '<a/>',
        'glad', '10.0.0.1', '10.0.0.0/8', '08:00:2b:01:02:03', '(1.5,-2)', '[1,5)', '[2026-03-04,)',
        '[2026-03-04Z,2026-03-05Z)', 'a=>1, "b \"c"=>NULL', 'a.b', 'Ab', 'a b', '(1,x)', '(1,1),(0,0)', 'n', 'x'),
    (2, '', '', '', '', '0', '0000000001', '', '0', NULL, 'null', '"a"', NULL, NULL, NULL, NULL, NULL, NULL, 'empty',
        NULL, NULL, '', NULL, NULL, NULL, NULL, NULL, NULL, NULL);

CREATE TABLE arrays (id int PRIMARY KEY, ints int[], bigs bigint[], texts text[], shorts varchar(9)[], flags boolean[],
    floats float8[], fixed numeric(6, 2)[], free numeric[], days date[], clocks time[], moments timestamp[],
    moments3 timestamp(3)[], instants timestamptz[], uids uuid[], docs jsonb[], moods mood[], raws bytea[],
    addresses inet[], spans interval[]);
INSERT INTO arrays VALUES
    (1, '{1,NULL}', '{2}', '{a,"b \"c",NULL}', '{d}', '{t,f}', '{1.5,NaN}', '{12.5}', '{1.50}', '{1970-01-11}',
        '{05:06:07}', '{2026-03-04 05:06:07.12}', '{2026-03-04 05:06:07.12}', '{2026-03-04 05:06:07.12Z}',
        '{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}', ARRAY['{"a": 1}', '[1, 2]']::jsonb[], '{sad}', ARRAY['\x00ff'::bytea],
        '{10.0.0.1}', '{1 day}');
INSERT INTO arrays (id, ints, texts) VALUES (2, '{}', '{}');

CREATE TABLE required (id int PRIMARY KEY, n int NOT NULL, note text NOT NULL, total numeric(6, 2) NOT NULL,
    free numeric NOT NULL, day date NOT NULL, moment timestamp NOT NULL, instant timestamptz NOT NULL,
    yes boolean NOT NULL, raw bytea NOT NULL, doc jsonb NOT NULL, uid uuid NOT NULL, twice float8 NOT NULL,
    ints int[] NOT NULL, other int);
INSERT INTO required VALUES (1, 2, 'a', 3, 4, '2026-03-04', '2026-03-04', '2026-03-04Z', true, 'b', '[]',
    'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 5, '{6}', 7);

CREATE TABLE "odd-name 1" (note text, "b b" int, a date, PRIMARY KEY (a, "b b"));
ALTER TABLE "odd-name 1" REPLICA IDENTITY FULL;
INSERT INTO "odd-name 1" VALUES ('a', 1, '1970-01-11');

CREATE TABLE keyless (n int, note text);
ALTER TABLE keyless REPLICA IDENTITY FULL;
INSERT INTO keyless VALUES (1, 'a');

CREATE TABLE toasted (id int PRIMARY KEY, n int, note text, raw bytea, doc jsonb, texts text[], ints int[],
    pairs hstore, uids uuid[]);
ALTER TABLE toasted ALTER note SET STORAGE EXTERNAL, ALTER raw SET STORAGE EXTERNAL, ALTER doc SET STORAGE EXTERNAL,
    ALTER texts SET STORAGE EXTERNAL, ALTER ints SET STORAGE EXTERNAL, ALTER pairs SET STORAGE EXTERNAL,
    ALTER uids SET STORAGE EXTERNAL;
INSERT INTO toasted VALUES (1, 0, repeat('x', 2100), repeat('x', 2100)::bytea, to_jsonb(repeat('x', 2100)),
    ARRAY[repeat('x', 2100)], array_fill(0, '{530}'), hstore('a', repeat('x', 2100)),
    array_fill('00000000-0000-0000-0000-000000000000'::uuid, '{130}'));

CREATE TABLE defaults (id serial PRIMARY KEY, n int DEFAULT 5);
INSERT INTO defaults VALUES (1, NULL);

-- after the snapshot
UPDATE numbers SET id = id;
UPDATE times SET id = id;
UPDATE texts SET id = id;
UPDATE arrays SET id = id;
UPDATE required SET id = 2;
DELETE FROM required;
INSERT INTO "odd-name 1" VALUES ('b', 2, '1970-01-12');
UPDATE "odd-name 1" SET note = 'c' WHERE "b b" = 1;
UPDATE "odd-name 1" SET "b b" = 3 WHERE "b b" = 1;
DELETE FROM "odd-name 1" WHERE "b b" = 2;
UPDATE toasted SET n = 1;
UPDATE toasted SET id = 2;
INSERT INTO keyless VALUES (2, NULL);
UPDATE keyless SET n = 3 WHERE n = 1;
DELETE FROM keyless WHERE n = 2;
TRUNCATE keyless;
