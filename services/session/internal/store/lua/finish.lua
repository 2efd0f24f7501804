-- Ends attempts. A turn's end and its deliveries are written together.
-- In:  a random nonce; the first backoff in ms; then for each, the work id, the
--      token, and what take_result reads.
-- Out: for each, the status of its lease.

local MAX_BACKOFF_STEPS = 300
-- So that no agent goes round for ever: after this many requests in a row that a standing
-- approval covered, a person is asked, and after this many that came to nothing, it is stopped.
local MAX_COVERED, MAX_UNHEEDED = 50, 3

local nonce, backoff_ms = take(), take_number()

local function take_ask()
  local a = { calls = {} }
  a.code, a.expires, a.turn, a.tools, a.coverable = take(), whole(now + take_number()), take(), take(), take_flag()
  a.settled_event, a.approved, a.expired, a.void = take(), take(), take(), take()
  for i = 1, take_number() do a.calls[i] = take() end
  return a
end

local function take_result()
  local r = {}
  r.verdict, r.outcome, r.event, r.give_up_event, r.memory = take(), take(), take(), take(), take()
  r.hold_ms, r.max_failures, r.jitter, r.trace = take_number(), take_number(), take_number(), take()
  if take_flag() then r.ask = take_ask() end
  return r
end

local function postpone(work, event, wait_ms)
  local reason = redis.sha1hex(event)
  count_ending(work.queue, 'postponed')
  if reason ~= work.reason then
    call('HSET', keys.work(work.id), 'reason', reason)
    log(work.session, event, work)
  end
  call('ZADD', keys.delayed(work.queue), whole(now + wait_ms), work.id)
  -- Waiting claims must learn when it comes due.
  wake('queue ' .. work.queue)
end

local function covered(key, a)
  if not a.coverable then return false end
  if call('HEXISTS', keys.session(key), 'allowed:*') == 1 then return true end
  for tool in string.gmatch(a.tools, '%S+') do
    if call('HEXISTS', keys.session(key), 'allowed:' .. tool) == 0 then return false end
  end
  return true
end

-- Ends a turn that asks for approval, and puts the one that resumes it in its place.
local function ask(work, r)
  local a, key, session = r.ask, work.session, keys.session(work.session)
  local turn = fields(keys.work(work.id), 'route', 'trace', 'started', 'next', 'outdated', 'covered', 'unheeded')
  local before = work.approval and load_approval(work.approval)
  local unheeded = before and (before.state == 'void' or before.state == 'expired') and (turn.unheeded or 0) + 1 or 0
  local stop = work.stop or unheeded >= MAX_UNHEEDED and 'it kept asking for approval that it did not get'
  local at_once = (turn.outdated or stop) and 'void' or tonumber(turn.covered or 0) < MAX_COVERED and covered(key, a) and 'approved'
  local resume = keys.work(a.turn)
  call('HSET', resume, 'session', key, 'queue', 'turns', 'kind', 'turn', 'rank', work.rank, 'approval', a.code,
    'covered', at_once and (turn.covered or 0) + 1 or 0, 'unheeded', unheeded,
    'route', turn.route, 'started', turn.started, 'trace', r.trace ~= '' and r.trace or turn.trace)
  if work.task then call('HSET', resume, 'task', work.task) end
  if stop then call('HSET', resume, 'stop', stop) end
  if turn.outdated then call('HSET', resume, 'outdated', 1) end
  if turn.next then call('HSET', resume, 'next', turn.next) else call('HSET', session, 'tail:turns', a.turn) end
  call('HSET', keys.work(work.id), 'next', a.turn, 'route', at_once and '' or turn.route)

  work.asks_approval = true
  local sequence = complete(work, at_once and a.settled_event or r.event, r.trace, nonce, r.outcome)
  call('HSET', resume, 'first', sequence, 'resumes', sequence)
  call('ZREM', keys.ready('turns'), a.turn)
  call('ZADD', keys.delayed('turns'), a.expires, a.turn)
  call('HSET', keys.approval(a.code), 'session', key, 'turn', a.turn, 'state', 'open', 'expires', a.expires,
    'asked', sequence, 'tools', a.tools, 'expired', a.expired, 'void', a.void)
  call('HSET', session, 'approval', a.code)
  call('ZADD', keys.approvals, whole(now_us), a.code)
  call('ZADD', keys.names(key), sequence, 'code ' .. a.code)
  for _, id in ipairs(a.calls) do call('ZADD', keys.names(key), sequence, 'call ' .. id) end
  if at_once then settle(load_approval(a.code), at_once, a[at_once]) end
end

local function finish(work, r)
  end_lease(work)
  if r.memory ~= '' then call('HSET', keys.session(work.session), 'memory:' .. work.queue, r.memory) end
  if r.ask then
    ask(work, r)
  elseif r.verdict == 'done' then
    complete(work, r.event, r.trace, nonce, r.outcome)
  elseif r.verdict == 'fail' then
    give_up(work, r.give_up_event, r.trace, nonce)
  elseif r.verdict == 'hold' then
    postpone(work, r.event, r.hold_ms)
  else
    local failures = call('HINCRBY', keys.work(work.id), 'failures', 1)
    if failures >= r.max_failures then return give_up(work, r.give_up_event, r.trace, nonce) end
    postpone(work, r.event, backoff_ms * math.min(2 ^ (failures - 1), MAX_BACKOFF_STEPS) * r.jitter)
  end
end

local results, statuses = {}, {}
while arguments_left() do
  local id, token = take(), take()
  local r = take_result()
  -- Nothing is written yet, and the next try has another code.
  if r.ask and load_approval(r.ask.code) then return redis.error_reply('ERR the approval code is taken') end
  r.id, r.token = id, token
  results[#results + 1] = r
end
for i, r in ipairs(results) do
  local work = leased_work(r.id, r.token)
  if work then finish(work, r) end
  statuses[i] = status_of(work)
end
return statuses
