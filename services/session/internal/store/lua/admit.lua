-- Stores messages and queues the work that they start.
-- In:  how long to remember a message; then for each, what take_admission reads.
-- Out: for each, {1 if seen before, "<sequence> <work id> <session key>"}.

local MAX_IGNORED = 1000
-- A waiting turn takes no more messages once it holds this many bytes.
local MAX_TURN_BYTES = 512 * 1024

local function take_admission()
  local a = {}
  a.digest, a.key, a.event, a.action = take(), take(), take(), take()
  a.work_id, a.queue, a.rank = take(), take(), whole(now + take_number())
  a.mergeable, a.started, a.trace = take_flag(), take(), take()
  a.has_route, a.route = take_flag(), take()
  a.update = take_update()
  return a
end

-- Creation times are unique within an agent, so that a page can start at one.
local newest
local function open_session(key)
  if call('EXISTS', keys.session(key)) == 1 then return end
  newest = newest or tonumber(call('ZREVRANGE', keys.sessions, 0, 0, 'WITHSCORES')[2]) or 0
  newest = math.max(now_us, newest + 1)
  call('HSET', keys.session(key), 'created', whole(newest))
  call('ZADD', keys.sessions, whole(newest), key)
end

-- Adds the message to the session's last turn, if that has not been claimed yet.
local function merge(a, route)
  local id = a.mergeable and call('HGET', keys.session(a.key), 'tail:turns')
  if not id then return nil end
  local turn = fields(keys.work(id), 'room', 'route', 'rank')
  if not turn.room or tonumber(turn.room) <= 0 or turn.route ~= route then return nil end
  call('HINCRBY', keys.work(id), 'room', -#a.event)
  if tonumber(a.rank) < tonumber(turn.rank) then
    call('HSET', keys.work(id), 'rank', a.rank)
    call('ZADD', keys.ready('turns'), 'XX', a.rank, id)
  end
  return id
end

local function start_work(a)
  local work = { id = a.work_id, session = a.key, queue = a.queue, kind = a.action, rank = a.rank }
  if a.action == 'job' then
    local sequence = log(a.key, a.event, work)
    create_work(work, sequence, a.trace)
    return sequence, work.id
  end
  local route = a.has_route and a.route or call('HGET', keys.session(a.key), 'route') or ''
  local joined = merge(a, route)
  work.id = joined or work.id
  local sequence = log(a.key, a.event, work, 'input')
  if not joined then
    create_work(work, sequence, a.trace, 'route', route, 'started', a.started,
      'room', a.mergeable and MAX_TURN_BYTES - #a.event or 0)
  end
  return sequence, work.id
end

local function admit(a)
  if a.key == '' then
    add_entry(keys.ignored, '*', a.event, {})
    call('XTRIM', keys.ignored, 'MAXLEN', MAX_IGNORED)
    return 0, ''
  end
  open_session(a.key)
  update_incident(a.key, a.update)
  if a.has_route and a.update.incident ~= '' then call('HSET', keys.session(a.key), 'route', a.route) end
  if a.action == 'turn' or a.action == 'job' then return start_work(a) end
  return log(a.key, a.event, {}, a.action == 'record' and 'record' or nil), ''
end

local remember_ms, results = take(), {}
while arguments_left() do
  local a = take_admission()
  local outcome = call('GET', keys.seen(a.digest))
  local duplicate = outcome and 1 or 0
  if not outcome then
    local sequence, work_id = admit(a)
    outcome = sequence .. ' ' .. work_id .. ' ' .. a.key
  end
  -- A duplicate writes too, so that the WAIT after this script covers the original.
  call('SET', keys.seen(a.digest), outcome, 'PX', remember_ms)
  results[#results + 1] = { duplicate, outcome }
end
return reply(results)
