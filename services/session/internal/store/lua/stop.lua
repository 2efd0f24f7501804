-- Stops turns.
-- In:  the session key; a turn's or task's id, or '' for all turns; the reason; the
--      events for the request, for a turn's start and for its end; an unused turn
--      id; a random nonce.
-- Out: {1 if the session exists, {turn id, ...}}.

local key, id, reason = take(), take(), take()
local requested, started, ended, spare_id, nonce = take(), take(), take(), take(), take()
if call('EXISTS', keys.session(key)) == 0 then return { 0, {} } end

local function stop(turn)
  log(key, requested, turn)
  local delayed = call('ZREM', keys.delayed('turns'), turn.id) == 1
  local state = fields(keys.work(turn.id), 'checkpoint', 'resumes')
  if not (turn.token or state.checkpoint or state.resumes) then
    call('ZREM', keys.ready('turns'), turn.id)
    return complete(turn, ended, '', nonce, 'canceled')
  end
  -- The agent has something under way, which only a worker can stop.
  call('HSET', keys.work(turn.id), 'stop', reason, 'room', 0)
  if delayed then make_ready(turn) end
  if turn.token then wake('stops') end
end

-- A task that waits has no turn, so it gets one that only tells the agent.
local function stop_waiting(task)
  local turn = { id = spare_id, session = key, queue = 'turns', kind = 'turn', rank = 0, task = task.id }
  create_turn(turn, log(key, requested, turn), '', { sequence = task.question },
    'route', task.route, 'started', started, 'stop', reason)
end

local task, lane, stopped = load_task(id), lane_of(key, 'turns'), {}
if task and task.session == key and task.state == 'waiting' then
  stop_waiting(task)
  stopped[1] = spare_id
end
-- Last first, so that the turn before each is still in the lane.
for i = #lane, 1, -1 do
  local turn = load_work(lane[i])
  turn.behind = lane[i - 1]
  if id == '' or id == turn.id or id == turn.task then
    if not turn.stop then stop(turn) end
    table.insert(stopped, 1, turn.id)
  end
end
return reply({ 1, stopped })
