-- Deletes sessions that have been idle for the retention, with all that is theirs.
-- In:  the retention in ms.
-- Out: {1 if more may be due, how much unfinished work went with them}.

local STEP = 100
local unfinished = 0

local function delete_work(id)
  local following = call('HGET', keys.work(id), 'next')
  call('DEL', keys.work(id))
  unfinished = unfinished + 1
  return following
end

local function expire(key)
  local session, lanes, dead = keys.session(key), {}, {}
  for _, field in ipairs(call('HKEYS', session)) do
    local queue = string.match(field, '^head:(.+)')
    if queue then
      lanes[queue] = call('HGET', session, field)
      local lease_end = call('ZSCORE', keys.leased(queue), lanes[queue])
      -- Being worked on is activity, even if nothing is logged.
      if lease_end and tonumber(lease_end) > now then return call('ZADD', keys.activity, whole(now), key) end
    end
    dead[#dead + 1] = string.match(field, '^dead:(.+)')
  end
  for queue, id in pairs(lanes) do
    for _, set in ipairs({ keys.ready, keys.delayed, keys.leased }) do call('ZREM', set(queue), id) end
    local following = id
    while following do following = delete_work(following) end
  end
  for _, id in ipairs(dead) do
    call('ZREM', keys.dead, id)
    delete_work(id)
  end
  local indexed = fields(session, 'open_on', 'alert_key')
  if indexed.open_on then call('ZREM', keys.open_on(indexed.open_on), key) end
  if indexed.alert_key then call('ZREM', keys.alert_key(indexed.alert_key), key) end
  call('ZREM', keys.sessions, key)
  call('ZREM', keys.activity, key)
  call('DEL', session, keys.log(key), keys.deltas(key))
  wake('session ' .. key)
end

local idle = call('ZRANGEBYSCORE', keys.activity, '-inf', whole(now - take_number()), 'LIMIT', 0, STEP)
for _, key in ipairs(idle) do expire(key) end
return reply({ #idle == STEP and 1 or 0, unfinished })
