-- about: Values have the same form whatever styles, time zone and search path the server defaults to.
-- servers: pg14 pg18
-- options: -cDateStyle=SQL,DMY -cTimeZone=Asia/Kathmandu -cIntervalStyle=sql_standard -cbytea_output=escape -cextra_float_digits=-10 -cclient_encoding=LATIN1 -cstandard_conforming_strings=off -csearch_path=nowhere
-- == before
CREATE TABLE public.t (name text PRIMARY KEY, d date, at timestamptz, span interval, raw bytea, f float8, r tstzrange);
INSERT INTO public.t
  SELECT name, '2026-03-04', '2026-03-04 05:45:00', make_interval(years => 1, days => 2), decode('00ff41', 'hex'),
         0.30000000000000004, tstzrange('2026-03-04 05:45:00', NULL)
  FROM unnest(ARRAY[E'a\\', E'b\\''', E'c\\n', 'd']) name;
-- == change
UPDATE public.t SET name = 'é€' WHERE name = 'd';
-- == expect
{"t": [
  {"name": "a\\", "d": "2026-03-04", "at": "2026-03-04T00:00:00Z", "span": "P1Y2D", "raw": "AP9B",
   "f": 0.30000000000000004, "r": "[\"2026-03-04 00:00:00+00\",)"},
  {"name": "b\\'", "d": "2026-03-04", "at": "2026-03-04T00:00:00Z", "span": "P1Y2D", "raw": "AP9B",
   "f": 0.30000000000000004, "r": "[\"2026-03-04 00:00:00+00\",)"},
  {"name": "c\\n", "d": "2026-03-04", "at": "2026-03-04T00:00:00Z", "span": "P1Y2D", "raw": "AP9B",
   "f": 0.30000000000000004, "r": "[\"2026-03-04 00:00:00+00\",)"},
  {"name": "é€", "d": "2026-03-04", "at": "2026-03-04T00:00:00Z", "span": "P1Y2D", "raw": "AP9B",
   "f": 0.30000000000000004, "r": "[\"2026-03-04 00:00:00+00\",)"}]}
