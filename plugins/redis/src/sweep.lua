-- Changes all of a table's rows. ARGV: the pattern of their keys, their prefix, the new prefix or '' to delete them, and
-- then the old and the new name of each field that changes, with '' to drop it.
local pattern, old, new = ARGV[1], ARGV[2], ARGV[3]

-- A scan can give a key twice, and must not meet those that were moved.
local keys, cursor = {}, '0'
repeat
    local page = redis.call('SCAN', cursor, 'MATCH', pattern, 'COUNT', 1000, 'TYPE', 'hash')
    cursor = page[1]
    for _, key in ipairs(page[2]) do keys[key] = true end
until cursor == '0'

for key in pairs(keys) do
    if new == '' then
        redis.call('DEL', key)
    else
        -- All leave before any arrives, since two may swap names.
        local values = {}
        for i = 4, #ARGV, 2 do
            values[i] = redis.call('HGET', key, ARGV[i])
            redis.call('HDEL', key, ARGV[i])
        end
        for i = 4, #ARGV, 2 do
            if values[i] and ARGV[i + 1] ~= '' then redis.call('HSET', key, ARGV[i + 1], values[i]) end
        end
        if new ~= old and redis.call('EXISTS', key) == 1 then redis.call('RENAME', key, new .. key:sub(#old + 1)) end
    end
end
