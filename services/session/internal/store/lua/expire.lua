-- Deletes sessions that have been idle for the retention, with all that is theirs.
-- A session that is never idle loses its oldest events instead.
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

-- Drops the names of a session's events up to a sequence, with their approvals.
local function forget(key, last)
  for _, name in ipairs(call('ZRANGEBYSCORE', keys.names(key), '-inf', last)) do
    local code = string.match(name, '^code (.+)')
    if code then
      call('DEL', keys.approval(code))
      call('ZREM', keys.approvals, code)
    end
  end
  call('ZREMRANGEBYSCORE', keys.names(key), '-inf', last)
end

local function expire(key)
  local session, lanes, dead = keys.session(key), {}, {}
  for _, field in ipairs(call('HKEYS', session)) do
    local queue = string.match(field, '^head:(.+)')
    if queue then
      lanes[queue] = call('HGET', session, field)
      local lease_end = call('ZSCORE', keys.leased(queue), lanes[queue])
      -- Being worked on is activity, even if nothing is logged.
      if lease_end and tonumber(lease_end) > now then return call('ZADD', keys.activity, now_text, key) end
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
  for _, id in ipairs(call('ZRANGE', keys.tasks('', key, ''), 0, -1)) do delete_task(id) end
  forget(key, '+inf')
  local indexed = fields(session, 'open_on', 'alert_key', 'runbook')
  if indexed.runbook then call('ZREM', keys.runbook(indexed.runbook), key) end
  if indexed.open_on then call('ZREM', keys.open_on(indexed.open_on), key) end
  if indexed.alert_key then call('ZREM', keys.alert_key(indexed.alert_key), key) end
  call('ZREM', keys.sessions, key)
  call('ZREM', keys.open, key)
  call('ZREM', keys.activity, key)
  call('SREM', keys.long, key)
  call('DEL', session, keys.log(key), keys.deltas(key))
  wake('session ' .. key)
end

-- The first event that must stay, since the session or its work refers to it.
local function first_needed(key)
  local session = keys.session(key)
  local needed = call('HGET', session, 'sequence') - ALWAYS_KEPT + 1
  local function keep(sequence) needed = math.min(needed, tonumber(sequence or needed)) end
  keep(call('HGET', session, 'last_turn'))
  keep(call('HGET', session, 'question'))
  for _, field in ipairs(call('HKEYS', session)) do
    local id = string.match(field, '^dead:(.+)') or (string.match(field, '^head:') and call('HGET', session, field))
    while id do
      local work = fields(keys.work(id), 'first', 'resumes', 'next')
      keep(work.resumes or work.first)
      id = work.next
    end
  end
  return needed
end

-- Returns true if there may be more to drop.
local function trim(key, cutoff)
  local old = 0
  for _, entry in ipairs(call('XRANGE', keys.log(key), '-', (first_needed(key) - 1) .. '-0', 'COUNT', STEP)) do
    if time_of(entry) > cutoff then break end
    delete_task(task_of(entry))
    forget(key, sequence_of(entry))
    old = old + 1
  end
  if old > 0 then call('XTRIM', keys.log(key), 'MAXLEN', call('XLEN', keys.log(key)) - old) end
  return old == STEP
end

local cutoff = now - take_number()
local idle = call('ZRANGEBYSCORE', keys.activity, '-inf', whole(cutoff), 'LIMIT', 0, STEP)
for _, key in ipairs(idle) do expire(key) end
local more = #idle == STEP
for _, key in ipairs(call('SMEMBERS', keys.long)) do more = trim(key, cutoff) or more end
return { more and 1 or 0, unfinished }
