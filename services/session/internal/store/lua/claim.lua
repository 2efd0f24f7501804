-- Leases ready work, after taking back leases that ran out.
-- In:  the queue; how much to take; how much may be leased at once, or 0; how much
--      may begin in an hour, or 0; the wait in ms after which work is starving; the
--      lease in ms; a random nonce; the restarts allowed; the events for a
--      restart and for giving up.
-- Out: {ms until something may come due, or -1; {work, ...}}.

local MAX_RECORDED_BYTES = 1024 * 1024
local MAX_REPLY_BYTES = 2 * 1024 * 1024
local STEP = 256
-- One in this many slots goes to starving work, however urgent the rest is.
local ELDERS_SHARE = 4

local queue, count, limit = take(), take_number(), take_number()
local hourly, patience_ms, lease_ms = take_number(), take_number(), take_number()
local nonce, max_restarts, restart_event, give_up_event = take(), take_number(), take(), take()

local function overdue(set)
  return call('ZRANGEBYSCORE', set, '-inf', now_text, 'LIMIT', 0, STEP)
end

local function take_back(work)
  end_lease(work)
  -- With a checkpoint a turn carries on, which is no restart; its time limit ends it.
  local restarts = work.kind ~= 'turn' or call('HEXISTS', keys.work(work.id), 'checkpoint') == 0
  if restarts and call('HINCRBY', keys.work(work.id), 'restarts', 1) > max_restarts then
    return give_up(work, give_up_event, '', nonce)
  end
  log(work.session, restart_event, work)
  make_ready(work)
end

-- Fixes a turn's input, so that every attempt sees the same.
local function freeze(work)
  local session, key = keys.session(work.session), keys.work(work.id)
  local s = fields(session, 'sequence', 'shown', 'incident', 'alerts')
  call('HSET', key, 'recorded_from', (s.shown or 0) + 1, 'last', s.sequence, 'room', 0)
  if s.incident then call('HSET', key, 'incident', s.incident) end
  if s.alerts then call('HSET', key, 'alerts', s.alerts) end
  -- No message can stand between a tool call and its result, and a turn that is
  -- already stopped shows the agent nothing.
  if work.approval or work.stop then return call('HSET', key, 'last', 0) end
  call('HSET', session, 'shown', s.sequence)
end

-- True for a message that started nothing, or a turn that has since failed.
local function unanswered(entry)
  return role_of(entry) == 'record' or (role_of(entry) == 'input' and call('EXISTS', keys.work(work_of(entry))) == 0)
end

-- A turn's own messages and the newest unanswered ones, last first.
local function input_of(work, turn)
  local recorded_from, entries, omitted, room = tonumber(turn.recorded_from), {}, 0, MAX_RECORDED_BYTES
  local from, to = math.min(tonumber(turn.first), recorded_from), tonumber(turn.last)
  while to >= from and (omitted == 0 or to >= tonumber(turn.first)) do
    for _, entry in ipairs(call('XREVRANGE', keys.log(work.session), to .. '-0', from .. '-0', 'COUNT', STEP)) do
      local recorded = sequence_of(entry) >= recorded_from and unanswered(entry)
      if recorded and room <= 0 then
        omitted = omitted + 1
      elseif recorded or (role_of(entry) ~= '' and work_of(entry) == work.id) then
        entries[#entries + 1] = entry
        if recorded then room = room - #event_of(entry) end
      end
    end
    to = to - STEP
  end
  return entries, omitted
end

local function lease(work)
  local key, is_turn = keys.work(work.id), work.kind == 'turn'
  work.attempt = call('HINCRBY', key, 'attempt', 1)
  if work.attempt == 1 and is_turn then freeze(work) end
  work.token = nonce .. work.attempt
  call('HSET', key, 'token', work.token, 'began', work.attempt > 1 and work.began or now_text)
  renew(work, lease_ms)

  local w = fields(key, 'first', 'recorded_from', 'last', 'started', 'incident', 'alerts', 'began', 'checkpoint', 'saved', 'trace', 'resumes')
  local entries, omitted
  if is_turn then
    entries, omitted = input_of(work, w)
    log(work.session, w.started, work)
    local task = task_of_turn(work)
    if task then set_task_state(task, 'running') end
  else
    entries, omitted = { entry_at(work.session, w.first) }, 0
  end
  local resumes = w.resumes and event_of(entry_at(work.session, w.resumes)) or ''
  local session, bytes = view(work.session, work.kind ~= 'delivery', w), #resumes
  for _, entry in ipairs(entries) do bytes = bytes + #event_of(entry) end
  for _, value in ipairs(session) do bytes = bytes + (type(value) == 'string' and #value or 0) end
  local approval = work.approval and load_approval(work.approval)
  return { work.id, work.token, work.attempt, now - w.began, w.checkpoint or '', now - (w.saved or now),
    call('HGET', keys.session(work.session), 'memory:' .. queue) or '', w.trace, session, entries, omitted,
    resumes, work.stop or '', approval and event_of(entry_at(work.session, approval.decided)) or '',
    approval and approval.started or 0, approval and now - time_of(entry_at(work.session, approval.asked)) or -1 }, bytes
end

for _, id in ipairs(overdue(keys.leased(queue))) do take_back(load_work(id)) end
for _, id in ipairs(overdue(keys.delayed(queue))) do
  call('ZREM', keys.delayed(queue), id)
  local work = load_work(id)
  local approval = work.approval and load_approval(work.approval)
  if approval and approval.state == 'open' then settle(approval, 'expired') else make_ready(work) end
end

if limit > 0 then count = math.min(count, limit - call('ZCARD', keys.leased(queue))) end
local may_begin = math.huge
if hourly > 0 then
  call('ZREMRANGEBYSCORE', keys.starts, '-inf', whole(now - HOUR))
  may_begin = hourly - call('ZCARD', keys.starts)
end
local paused = queue == 'turns' and call('HEXISTS', keys.agent, 'paused') == 1

local claimed, room = {}, MAX_REPLY_BYTES

local function claim(id, begins)
  if call('ZREM', keys.ready(queue), id) == 0 then return end
  if begins and hourly > 0 then call('ZADD', keys.starts, now_text, id) end
  local work, bytes = lease(load_work(id))
  claimed[#claimed + 1], room, may_begin = work, room - bytes, may_begin - (begins and 1 or 0)
  return true
end

local ready = count > 0 and call('ZRANGE', keys.ready(queue), 0, count, 'WITHSCORES') or {}
local contended = #ready / 2 > math.min(count, may_begin)

-- Gives the next slot to starving work, if it is their turn and there is any.
local function claim_elder()
  if call('HINCRBY', keys.agent, 'slots:' .. queue, 1) % ELDERS_SHARE > 0 then return false end
  local id, since = oldest_ready(queue, AWAITED)
  return id and now - since >= patience_ms and claim(id, true)
end

local i = 1
while i < #ready and #claimed < count and room > 0 do
  local level = level_of(ready[i + 1])
  local begins = level > CARRYING_ON
  if (paused and level > STOPPING) or (begins and may_begin <= 0) then break end
  if not (begins and contended and claim_elder()) then
    claim(ready[i], begins)
    i = i + 2
  end
end

local due = math.min(lowest_score(keys.leased(queue)) or math.huge, lowest_score(keys.delayed(queue)) or math.huge)
return { due == math.huge and -1 or math.max(due - now, 0), claimed }
