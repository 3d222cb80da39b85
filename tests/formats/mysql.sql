SET sql_mode = '', time_zone = '+00:00';

CREATE TABLE numbers (id int PRIMARY KEY, yes boolean, tiny tinyint, utiny tinyint unsigned, small smallint,
    usmall smallint unsigned, medium mediumint, umedium mediumint unsigned, uint int unsigned, big bigint,
    ubig bigint unsigned, single float, twice double, exact decimal(30, 4), whole decimal(5), flag bit(1), bits bit(10),
    wide bit(64));
INSERT INTO numbers VALUES
    (1, true, -128, 255, -32768, 65535, -8388608, 16777215, 4294967295, -9223372036854775808, 18446744073709551615,
        1.1, 0.1, 12.5, 128, 1, b'1000000011', 18446744073709551615),
    (2, 5, 0, 0, 0, 0, 0, 0, 0, 0, 7, 1e20, 5, -12345678901234567890123456.7891, -129, 0, 1, 1);
INSERT INTO numbers (id) VALUES (3);

CREATE TABLE times (id int PRIMARY KEY, day date, clock time, clock3 time(3), moment datetime, moment3 datetime(3),
    moment6 datetime(6), instant timestamp NULL, instant3 timestamp(3) NULL, instant6 timestamp(6) NULL, yr year);
INSERT INTO times VALUES
    (1, '2026-03-04', '05:06:07', '05:06:07.12', '2026-03-04 05:06:07', '2026-03-04 05:06:07.12',
        '2026-03-04 05:06:07.12', '2026-03-04 05:06:07', '2026-03-04 05:06:07.12', '2026-03-04 05:06:07.12', 2026),
    (2, '1000-01-01', '-838:59:59', '-00:00:00.5', '1000-01-01', '1969-12-31 23:59:59.999', '9999-12-31 23:59:59.999999',
        '1970-01-01 00:00:01', '2026-03-04', '2026-03-04', 1901),
    (3, '0000-00-00', '838:59:59', 0, 0, '2026-00-00', 0, 0, 0, 0, 0);

CREATE TABLE texts (id int PRIMARY KEY, plain text, short varchar(9), padded char(4), latin varchar(9) CHARSET latin1,
    raw blob, some_raw varbinary(4), padded_raw binary(4), doc json, mood enum('sad', 'it''s', 'a,b'),
    tags set('a', 'b', 'c'), spot point, shape geometry);
INSERT INTO texts VALUES
    (1, 'é😀 "a"\n\\', 'b', 'c', 'é', x'00ff', x'01', x'01', '{"b": "x, y:z", "a": [1.5, null]}', 'it''s', 'c,a',
        POINT(1.5, -2), ST_GeomFromText('POLYGON((0 0, 1 0, 1 1, 0 0))', 3857)),
    (2, '', '', '', '', '', '', '', 'null', 'a,b', '', NULL,
        ST_GeomFromText('GEOMETRYCOLLECTION(MULTIPOINT(1 2, 3 4), LINESTRING(0 0, 1 1))'));

CREATE TABLE required (id int PRIMARY KEY, day date NOT NULL, moment datetime NOT NULL, instant timestamp NOT NULL);
INSERT INTO required VALUES (1, 0, 0, 0);

CREATE TABLE `odd-name 1` (note text, `B b` int, a date, PRIMARY KEY (a, `B b`));
INSERT INTO `odd-name 1` VALUES ('a', 1, '1970-01-11');

CREATE TABLE keyless (n int, note text);
INSERT INTO keyless VALUES (1, 'a');

CREATE TABLE defaults (id int AUTO_INCREMENT PRIMARY KEY, n int DEFAULT 5);
INSERT INTO defaults VALUES (1, NULL);

-- after the snapshot
SET sql_mode = '', time_zone = '+00:00';
CREATE TEMPORARY TABLE n SELECT * FROM numbers;
CREATE TEMPORARY TABLE t SELECT * FROM times;
CREATE TEMPORARY TABLE x SELECT * FROM texts;
CREATE TEMPORARY TABLE r SELECT * FROM required;
TRUNCATE numbers;
TRUNCATE times;
TRUNCATE texts;
TRUNCATE required;
INSERT INTO numbers SELECT * FROM n;
INSERT INTO times SELECT * FROM t;
INSERT INTO texts SELECT * FROM x;
INSERT INTO required SELECT * FROM r;
INSERT INTO `odd-name 1` VALUES ('b', 2, '1970-01-12');
UPDATE `odd-name 1` SET note = 'c' WHERE `B b` = 1;
UPDATE `odd-name 1` SET `B b` = 3 WHERE `B b` = 1;
DELETE FROM `odd-name 1` WHERE `B b` = 2;
INSERT INTO keyless VALUES (2, NULL);
UPDATE keyless SET n = 3 WHERE n = 1;
DELETE FROM keyless WHERE n = 2;
TRUNCATE keyless;
