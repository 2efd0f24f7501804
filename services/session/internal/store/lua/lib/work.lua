-- Work, and the lanes that order it. A lane is one session's work on one queue:
-- a list linked through the work hashes, of which only the first can be claimed.

local function load_work(id)
  local work = fields(keys.work(id), 'session', 'queue', 'kind', 'rank', 'attempt', 'token', 'number', 'reason', 'task', 'stop', 'approval', 'held_until', 'began')
  work.id = id
  return work
end

-- The work, if the token is the one that it was last leased under. A lease that
-- has run out still counts until a claim takes it away.
local function leased_work(id, token)
  local work = load_work(id)
  return work.token == token and work
end

-- What Go makes a LeaseStatus of.
local function status_of(work)
  if not work then return { 0, '', 0, 0 } end
  return { 1, work.stop or '', work.void and 1 or 0, work.earlier or 0 }
end

local function renew(work, lease_ms)
  call('ZADD', keys.leased(work.queue), whole(now + lease_ms), work.id)
end

local function make_ready(work)
  if work.stop then
    call('ZADD', keys.ready(work.queue), rank_at(STOPPING, now), work.id)
  elseif work.kind == 'turn' and (work.attempt or work.approval) then
    call('ZADD', keys.ready(work.queue), rank_at(CARRYING_ON, now), work.id)
  elseif work.held_until and tonumber(work.held_until) > now then
    call('ZADD', keys.delayed(work.queue), work.held_until, work.id)
  else
    call('ZADD', keys.ready(work.queue), work.rank, work.id)
  end
  wake('queue ' .. work.queue)
end

local function join_lane(work)
  local session, tail = keys.session(work.session), 'tail:' .. work.queue
  local last = call('HGET', session, tail)
  if last then
    call('HSET', keys.work(last), 'next', work.id)
    call('HSET', session, tail, work.id)
  else
    call('HSET', session, 'head:' .. work.queue, work.id, tail, work.id)
    make_ready(work)
  end
end

-- The ids in a lane, first to last.
local function lane_of(key, queue)
  local ids, id = {}, call('HGET', keys.session(key), 'head:' .. queue)
  while id do
    ids[#ids + 1] = id
    id = call('HGET', keys.work(id), 'next')
  end
  return ids
end

-- work.behind names the work before it, if it is not first.
local function leave_lane(work)
  local session = keys.session(work.session)
  local following = call('HGET', keys.work(work.id), 'next')
  if work.behind and following then
    call('HSET', keys.work(work.behind), 'next', following)
  elseif work.behind then
    call('HDEL', keys.work(work.behind), 'next')
    call('HSET', session, 'tail:' .. work.queue, work.behind)
  elseif following then
    call('HSET', session, 'head:' .. work.queue, following)
    make_ready(load_work(following))
  else
    call('HDEL', session, 'head:' .. work.queue, 'tail:' .. work.queue)
  end
end

local listed_queues = {}

-- first is the sequence of the event that the work is about.
local function create_work(work, first, trace, ...)
  listed_queues[work.queue] = listed_queues[work.queue] or call('SADD', keys.queues, work.queue)
  call('HSET', keys.work(work.id), 'session', work.session, 'queue', work.queue, 'kind', work.kind,
    'rank', work.rank, 'first', first, 'trace', trace, ...)
  join_lane(work)
end

-- question is the one that the turn resumes, if any.
local function create_turn(turn, first, trace, question, ...)
  create_work(turn, first, trace, ...)
  if question then
    call('HSET', keys.work(turn.id), 'resumes', question.sequence)
    if call('HGET', keys.session(turn.session), 'question') == question.sequence then close_question(turn.session) end
  end
  local task = task_of_turn(turn)
  if task then
    call('HSET', keys.work(turn.id), 'task', task.id)
    task_gains_turn(task)
  end
end

local function end_lease(work)
  call('ZREM', keys.leased(work.queue), work.id)
  call('HDEL', keys.work(work.id), 'token', 'number')
  if work.kind == 'turn' then
    call('DEL', keys.deltas(work.session))
    -- A claim may be waiting for the slot that this turn took up.
    if call('EXISTS', keys.ready(work.queue)) == 1 then wake('queue ' .. work.queue) end
  end
end

-- Queues a delivery of an event on each queue of a route. The seed is random.
local function deliver(key, sequence, route, rank, trace, seed)
  for queue in string.gmatch(route, '%S+') do
    local id = 'dlv_' .. string.sub(redis.sha1hex(seed .. queue), 1, 16)
    create_work({ id = id, session = key, queue = queue, kind = 'delivery', rank = rank_at(level_of(rank), now) }, sequence, trace)
  end
end

-- A message that is already queued for the turn's task goes to the agent as the answer.
local function open_question(turn, sequence, route)
  for _, id in ipairs(turn.task and lane_of(turn.session, 'turns') or {}) do
    if id ~= turn.id and call('HGET', keys.work(id), 'task') == turn.task then return call('HSET', keys.work(id), 'resumes', sequence) end
  end
  call('HSET', keys.session(turn.session), 'question', sequence, 'question_route', route, 'question_task', turn.task or '')
end

local function remember_turn(turn, outcome, ms)
  local KEPT = 100
  call('LPUSH', keys.recent, now_text .. ' ' .. whole(ms) .. ' ' .. outcome .. ' ' .. turn.session)
  call('LTRIM', keys.recent, 0, KEPT - 1)
end

-- Logs the work's last event, and returns its sequence. For a turn it queues the
-- deliveries too.
local function complete(work, event, trace, nonce, outcome)
  local sequence, ms = log(work.session, event, work), now - (work.began or now)
  count_ending(work.queue, outcome, ms)
  if work.kind == 'turn' then
    local session, turn = keys.session(work.session), fields(keys.work(work.id), 'route', 'trace')
    local ending = ({ needs_human = 'waiting', timed_out = 'failed' })[outcome] or outcome
    remember_turn(work, outcome, ms)
    call('HSET', session, 'last_turn', sequence, 'outcome', outcome)
    call('HINCRBY', session, 'turns', 1)
    if ending == 'waiting' and not work.asks_approval then open_question(work, sequence, turn.route) end
    local task = task_of_turn(work)
    if task then task_loses_turn(task, sequence, ending, turn.route, work.asks_approval and '' or sequence) end
    deliver(work.session, sequence, turn.route, work.rank, trace ~= '' and trace or turn.trace, nonce .. work.id)
  end
  leave_lane(work)
  call('DEL', keys.work(work.id))
  return sequence
end

-- A turn ends, so that its sinks hear of it. Other work becomes a dead letter.
local function give_up(work, event, trace, nonce)
  local session = keys.session(work.session)
  if work.kind == 'turn' then
    -- The agent may never have got this turn's input, so the next turn has it too.
    call('HSET', session, 'shown', call('HGET', keys.work(work.id), 'recorded_from') - 1)
    return complete(work, event, trace, nonce, 'failed')
  end
  call('HSET', session, 'dead:' .. work.id, log(work.session, event, work))
  call('HINCRBY', session, 'dead', 1)
  count_ending(work.queue, 'dead_letter')
  call('ZADD', keys.dead, now_text, work.id)
  leave_lane(work)
  call('HDEL', keys.work(work.id), 'next', 'failures', 'restarts', 'reason')
end
