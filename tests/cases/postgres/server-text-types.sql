-- about: Ranges, composites, addresses and extension types come as the server's text, alone and in arrays.
-- servers: pg14 pg18
-- == before
CREATE EXTENSION hstore;
CREATE TYPE parcel AS (label text, sent date, seal bytea);
CREATE TABLE spans (id int PRIMARY KEY, ints int4range, times tstzrange, many int4multirange, list numrange[]);
CREATE TABLE others (id uuid PRIMARY KEY, host inet, net cidr, mac macaddr, p parcel, ps parcel[], h hstore, v int2vector);
INSERT INTO spans VALUES
  (1, '[1,5]', '[2026-03-04 05:06:07+02,)', '{[1,2],[7,9)}', ARRAY[numrange(1.50, 2), 'empty']);
INSERT INTO others VALUES (
  'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', '192.0.2.1', '2001:db8::/32', '08-00-2B-01-02-03',
  ROW('a b', '2026-03-04', '\x01'), ARRAY[ROW('x', NULL, NULL)::parcel], 'k=>v', '1 2'
);
-- == change
UPDATE spans SET id = 2;
UPDATE others SET id = '00000000-0000-0000-0000-00000000000F';
-- == expect
{"spans": [
  {"id": 2, "ints": "[1,6)", "times": "[\"2026-03-04 03:06:07+00\",)", "many": "{[1,3),[7,9)}", "list": ["[1.50,2)", "empty"]}],
 "others": [
  {"id": "00000000-0000-0000-0000-00000000000f", "host": "192.0.2.1", "net": "2001:db8::/32", "mac": "08:00:2b:01:02:03",
   "p": "(\"a b\",2026-03-04,\"\\\\x01\")", "ps": ["(x,,)"], "h": "\"k\"=>\"v\"", "v": "1 2"}]}
