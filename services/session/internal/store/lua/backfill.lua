-- Adds some sessions to the indexes that the first release did not keep.
-- Out: {1 if more may follow}.
local STEP = 500

local after = call('HGET', keys.agent, 'backfilled') or '0'
if after == 'all' then return { 0 } end
local page = call('ZRANGEBYSCORE', keys.sessions, '(' .. after, '+inf', 'LIMIT', 0, STEP)
for _, key in ipairs(page) do
  local s = fields(keys.session(key), 'created', 'closed')
  if s.closed == '0' then call('ZADD', keys.open, s.created, key) end
  after = s.created
end
call('HSET', keys.agent, 'backfilled', #page < STEP and 'all' or after)
return { #page < STEP and 0 or 1 }
