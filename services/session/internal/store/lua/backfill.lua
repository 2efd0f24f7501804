-- Adds sessions to the indexes that the first release did not keep.
-- In:  1 if these are the last; then for each, its key, and 1 if its incident is open.
-- Out: {1 if that has been done for all}.
if take_flag() then call('HSET', keys.agent, 'backfilled', 1) end
while arguments_left() do
  local key, open = take(), take_flag()
  local s = fields(keys.session(key), 'created', 'closed')
  if open and s.created and s.closed ~= '1' then call('ZADD', keys.open, s.created, key) end
  for _, field in ipairs(call('HKEYS', keys.session(key))) do
    local queue = string.match(field, '^head:(.+)')
    if queue then call('SADD', keys.queues, queue) end
  end
end
return { call('HEXISTS', keys.agent, 'backfilled') }
