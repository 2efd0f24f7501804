-- What keeps a session's waiting turns in step with its incident.

-- Makes a session's turns at least this urgent, since each waits for those before it.
-- A waiting caller also lifts the session's hourly cap.
local function hasten(key, level)
  for _, id in ipairs(lane_of(key, 'turns')) do
    local turn = load_work(id)
    if level < level_of(turn.rank) then
      turn.rank = rank_at(level, time_in(turn.rank))
      call('HSET', keys.work(id), 'rank', turn.rank)
      if not (turn.attempt or turn.approval or turn.stop) then call('ZADD', keys.ready('turns'), 'XX', turn.rank, id) end
    end
    if level == AWAITED and turn.held_until and not turn.attempt then
      call('HDEL', keys.work(id), 'held_until')
      turn.held_until = nil
      if call('ZREM', keys.delayed('turns'), id) == 1 then make_ready(turn) end
    end
  end
end

-- Counts a turn against the session's hourly cap, and returns until when it must wait, if it must.
local function hold_for_cap(key, cap)
  local s = fields(keys.session(key), 'hour_began', 'hour_turns')
  if not s.hour_began or now >= s.hour_began + HOUR then
    call('HSET', keys.session(key), 'hour_began', now_text, 'hour_turns', 1)
  elseif cap > 0 and tonumber(s.hour_turns) >= cap then
    return whole(s.hour_began + HOUR)
  else
    call('HINCRBY', keys.session(key), 'hour_turns', 1)
  end
end

-- Drops the webhook turns that have not begun and whose events are no later than a time.
-- Their messages go to the session's next turn, and no sink is told.
local function drop_turns(key, as_of, event)
  local lane = lane_of(key, 'turns')
  -- Last first, so that the turn before each is still in the lane.
  for i = #lane, 1, -1 do
    local turn, made = load_work(lane[i]), fields(keys.work(lane[i]), 'as_of', 'resumes')
    if made.as_of and tonumber(made.as_of) <= as_of and not (turn.attempt or turn.task or made.resumes) then
      turn.behind = lane[i - 1]
      call('ZREM', keys.ready('turns'), turn.id)
      call('ZREM', keys.delayed('turns'), turn.id)
      log(key, event, turn)
      count_ending('turns', 'dropped')
      if not turn.held_until then call('HINCRBY', keys.session(key), 'hour_turns', -1) end
      leave_lane(turn)
      call('DEL', keys.work(turn.id))
    end
  end
end
