-- Stopping turns.

local function take_stop()
  local s = {}
  s.reason, s.requested, s.started, s.ended, s.spare_id, s.nonce = take(), take(), take(), take(), take(), take()
  return s
end

local function stop_turn(turn, s)
  log(turn.session, s.requested, turn)
  void_approval_of(turn)
  local waiting = call('ZREM', keys.delayed('turns'), turn.id) + call('ZREM', keys.ready('turns'), turn.id) > 0
  local state = fields(keys.work(turn.id), 'checkpoint', 'resumes')
  if not (turn.token or state.checkpoint or state.resumes) then
    return complete(turn, s.ended, '', s.nonce, 'canceled')
  end
  -- The agent has something under way, which only a worker can stop.
  call('HSET', keys.work(turn.id), 'stop', s.reason, 'room', 0)
  turn.stop = s.reason
  if waiting then make_ready(turn) end
  if turn.token then wake('stops') end
end

-- A question has no turn, so it gets one that only tells the agent.
local function withdraw(key, question, s)
  local turn = { id = s.spare_id, session = key, queue = 'turns', kind = 'turn', rank = rank_at(AWAITED, now), task = question.task, stop = s.reason }
  create_turn(turn, log(key, s.requested, turn), '', question, 'route', question.route, 'started', s.started, 'stop', s.reason)
end

local function question_to_stop(key, id)
  local task, s = load_task(id), fields(keys.session(key), 'question', 'question_route', 'question_task')
  if task and task.session == key and has_question(task) then return { sequence = task.question, route = task.route, task = id } end
  return id == '' and s.question and { sequence = s.question, route = s.question_route, task = s.question_task ~= '' and s.question_task }
end

-- id is a turn's or a task's, or '' for all turns. Returns the ids of the turns.
local function stop_turns(key, id, s)
  local question, lane, stopped = question_to_stop(key, id), lane_of(key, 'turns'), {}
  if question then
    withdraw(key, question, s)
    stopped[1] = s.spare_id
  end
  -- Last first, so that the turn before each is still in the lane.
  for i = #lane, 1, -1 do
    local turn = load_work(lane[i])
    turn.behind = lane[i - 1]
    if id == '' or id == turn.id or id == turn.task then
      if not turn.stop then stop_turn(turn, s) end
      table.insert(stopped, 1, turn.id)
    end
  end
  return stopped
end
