-- Stores messages and queues the work that they start.
-- In:  how long to remember a message; the most sessions that may wait on a queue, and
--      the session's hourly cap, each or 0; the events for a held and a dropped turn;
--      then for each, what take_admission reads.
-- Out: for each, {'new', 'answer' or 'duplicate', "<sequence> <work id> <session
--      key> <task id>"}, or {'refused', why in a word}.

local MAX_IGNORED = 1000
-- A waiting turn takes no more messages once it holds this many bytes.
local MAX_TURN_BYTES = 512 * 1024

local MAX_AWAITED_TURNS = 256

local remember_ms, max_backlog, session_cap, held_event, dropped_event = take(), take_number(), take_number(), take(), take()

local function take_admission()
  local a = {}
  a.digest, a.key, a.event, a.action = take(), take(), take(), take()
  a.work_id, a.queue, a.level, a.hastens = take(), take(), take_number(), take_flag()
  a.rank = rank_at(a.level, now)
  a.mergeable, a.started, a.trace = take_flag(), take(), take()
  a.has_route, a.route = take_flag(), take()
  a.task, a.opens_task, a.caller, a.conversation = take(), take_flag(), take(), take()
  a.may_answer, a.event_as_answer = take_flag(), take()
  a.name = take()
  if take_flag() then
    a.decision, a.forbidden, a.answer_to, a.refusals = take_decision(), take_flag(), take(), {}
    for _ = 1, take_number() do
      local why = take()
      a.refusals[why] = take()
    end
  end
  a.update = take_update()
  return a
end

local function refusal_of(a)
  local s = fields(keys.session(a.key), 'task_state', 'tail:' .. a.queue)
  if s.task_state and s.task_state ~= 'running' then return s.task_state end
  -- An event that starts nothing, or joins what is waiting, is always taken.
  if (a.action == 'turn' or a.action == 'job') and not s['tail:' .. a.queue] and max_backlog > 0
    and call('ZCARD', keys.ready(a.queue)) + call('ZCARD', keys.delayed(a.queue))
      - (a.queue == 'turns' and call('ZCARD', keys.approvals) or 0) >= max_backlog then
    return 'backlog_full'
  end
  if a.action == 'turn' and not a.mergeable and #lane_of(a.key, 'turns') >= MAX_AWAITED_TURNS then return 'session_full' end
  if a.task == '' or a.opens_task then return nil end
  local task = load_task(a.task)
  if not task or task.session ~= a.key or task.caller ~= a.caller then return 'no_task' end
  if task.state == 'completed' or task.state == 'failed' or task.state == 'canceled' then return 'task_ended' end
end

-- The question that the message answers, if any.
local function question_for(a, route)
  if a.task ~= '' and not a.opens_task then
    local task = load_task(a.task)
    return has_question(task) and { sequence = task.question, route = task.route }
  end
  if not a.may_answer then return nil end
  local s = fields(keys.session(a.key), 'question', 'question_route', 'question_task')
  -- A new task leaves the question of another to be answered by its id.
  if not s.question or (a.opens_task and s.question_task ~= '') or (a.mergeable and s.question_route ~= route) then return nil end
  return { sequence = s.question, route = s.question_route, task = s.question_task }
end

-- Adds the message to the session's last turn, if that has not been claimed yet.
local function merge(a, route)
  local id = a.mergeable and call('HGET', keys.session(a.key), 'tail:turns')
  if not id then return nil end
  local turn = fields(keys.work(id), 'room', 'route', 'as_of')
  if not turn.room or tonumber(turn.room) <= 0 or turn.route ~= route then return nil end
  call('HSET', keys.work(id), 'room', turn.room - #a.event, 'as_of', whole(math.max(a.update.as_of, tonumber(turn.as_of or 0))))
  return id
end

local function start_turn(a, route, question)
  local turn = { id = a.work_id, session = a.key, queue = 'turns', kind = 'turn', rank = a.rank }
  local joined = not question and merge(a, route)
  if joined then
    return log(a.key, a.event, load_work(joined), 'input'), joined, ''
  end
  if a.opens_task then open_task(a.task, a.caller, a.key, a.conversation) end
  local task_id = a.task ~= '' and a.task or question and question.task
  local task = task_id and load_task(task_id)
  turn.task = task and task.id
  local sequence = log(a.key, a.event, turn, a.mergeable and 'input' or 'own')
  if task then add_task_event(task, sequence) end
  -- Whoever saw the question sees what comes of it.
  if question and question.route ~= '' then route = question.route end
  if not a.mergeable then
    create_turn(turn, sequence, a.trace, question, 'route', route, 'started', a.started, 'room', 0)
    return sequence, turn.id, turn.task or ''
  end
  turn.held_until = hold_for_cap(a.key, session_cap)
  create_turn(turn, sequence, a.trace, question, 'route', route, 'started', a.started,
    'room', MAX_TURN_BYTES - #a.event, 'as_of', whole(a.update.as_of))
  if turn.held_until then
    call('HSET', keys.work(turn.id), 'held_until', turn.held_until)
    log(a.key, held_event, turn)
  end
  return sequence, turn.id, turn.task or ''
end

local function answer_attempt(a)
  local approval, result = nil, 'forbidden'
  if not a.forbidden then approval, result = decide(a.decision, a.key) end
  local sequence = result == 'done' and approval.decided or log(a.key, a.refusals[result], {})
  deliver(a.key, sequence, a.answer_to, a.rank, a.trace, a.work_id)
end

-- Returns the sequence, the work id and the task id.
local function admit(a)
  if a.key == '' then
    add_entry(keys.ignored, '*', a.event, {})
    call('XTRIM', keys.ignored, 'MAXLEN', MAX_IGNORED)
    return 0, '', ''
  end
  local is_new = open_session(a.key)
  if update_incident(a.key, a.update) and not is_new then
    void_approvals(a.key)
    drop_turns(a.key, a.update.as_of, dropped_event)
  end
  if a.hastens and not is_new then hasten(a.key, a.level) end
  if a.has_route and a.update.incident ~= '' then call('HSET', keys.session(a.key), 'route', a.route) end
  if a.action == 'job' then
    local job = { id = a.work_id, session = a.key, queue = a.queue, kind = 'job', rank = a.rank }
    local sequence = log(a.key, a.event, job)
    create_work(job, sequence, a.trace)
    return sequence, job.id, ''
  end
  local route = a.has_route and a.route or call('HGET', keys.session(a.key), 'route') or ''
  local question = question_for(a, route)
  if question and a.action == 'record' then a.action, a.event, a.verdict = 'turn', a.event_as_answer, 'answer' end
  if a.action == 'turn' then return start_turn(a, route, question) end
  return log(a.key, a.event, {}, a.action == 'record' and 'record' or nil), '', ''
end

local function admit_once(a)
  local outcome = call('GET', keys.seen(a.digest))
  local named = not outcome and a.name ~= '' and call('ZSCORE', keys.names(a.key), a.name)
  if named then outcome = named .. ' ' .. work_of(entry_at(a.key, named)) .. ' ' .. a.key end
  if outcome then
    a.verdict = 'duplicate'
  else
    local refusal = refusal_of(a)
    if refusal then return { 'refused', refusal } end
    local sequence, work_id, task_id = admit(a)
    if a.name ~= '' then call('ZADD', keys.names(a.key), sequence, a.name) end
    if a.decision then answer_attempt(a) end
    outcome = sequence .. ' ' .. work_id .. ' ' .. a.key .. ' ' .. task_id
  end
  -- A duplicate writes too, so that the WAIT after this script covers the original.
  call('SET', keys.seen(a.digest), outcome, 'PX', remember_ms)
  return { a.verdict or 'new', outcome }
end

local results = {}
while arguments_left() do results[#results + 1] = admit_once(take_admission()) end
return results
