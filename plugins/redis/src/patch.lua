-- An update that lacks some values. KEYS: the row's old key and its new one. ARGV: how many fields become null, their
-- names, and then names and values. A row that is not there stays away, since the values it lacks would read as null.
local old, new, nulls = KEYS[1], KEYS[2], tonumber(ARGV[1])
if redis.call('TYPE', old).ok ~= 'hash' then return redis.call('DEL', new) end
if old ~= new then redis.call('RENAME', old, new) end
for i = nulls + 2, #ARGV, 2 do redis.call('HSET', new, ARGV[i], ARGV[i + 1]) end
for i = 2, nulls + 1 do redis.call('HDEL', new, ARGV[i]) end
