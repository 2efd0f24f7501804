-- A session's own state: its incident and its place in the indexes.

-- Returns true if it is new.
local function open_session(key)
  if call('EXISTS', keys.session(key)) == 1 then return end
  local created = unique_time(keys.sessions)
  call('HSET', keys.session(key), 'created', created)
  call('ZADD', keys.sessions, created, key)
  return true
end

local function take_update()
  local update = {}
  update.incident, update.as_of, update.partial = take(), take_number(), take_flag()
  update.closed, update.open_on, update.alerts, update.alert_key = take_flag(), take(), take(), take()
  return update
end

local function reindex(key, known, field, value, index)
  if (known[field] or '') == value then return end
  if known[field] and known[field] ~= '' then call('ZREM', index(known[field]), key) end
  if value ~= '' then call('ZADD', index(value), known.created, key) end
  call('HSET', keys.session(key), field, value)
end

local function close_question(key)
  call('HDEL', keys.session(key), 'question', 'question_route', 'question_task')
end

-- Returns true if this is the news that the incident is over.
local function update_incident(key, update)
  if update.incident == '' and update.alerts == '' then return end
  local session = keys.session(key)
  local known = fields(session, 'created', 'as_of', 'open_on', 'alert_key', 'closed')
  local closes = false
  if update.partial then
    call('HSETNX', session, 'incident', update.incident)
  elseif update.incident ~= '' then
    -- Deliveries can overtake each other.
    if known.as_of and update.as_of < tonumber(known.as_of) then return end
    call('HSET', session, 'incident', update.incident, 'as_of', whole(update.as_of), 'closed', update.closed and 1 or 0)
    reindex(key, known, 'open_on', update.open_on, keys.open_on)
    if update.closed then call('ZREM', keys.open, key) else call('ZADD', keys.open, known.created, key) end
    -- A note written after the end is no answer.
    closes = update.closed and known.closed ~= '1'
    if closes then close_question(key) end
  end
  if update.alerts ~= '' then call('HSET', session, 'alerts', update.alerts) end
  -- The key that came with the alerts is the better one.
  if update.alert_key ~= '' and (update.alerts ~= '' or not known.alert_key) then
    reindex(key, known, 'alert_key', update.alert_key, keys.alert_key)
  end
  return closes
end

local function count_earlier(key)
  local s = fields(keys.session(key), 'alert_key', 'created')
  return s.alert_key and call('ZCOUNT', keys.alert_key(s.alert_key), '-inf', '(' .. s.created) or 0
end

-- What Go makes a Session of. frozen holds the incident and alerts of a turn.
local function view(key, in_full, frozen)
  local session = keys.session(key)
  local s = fields(session, 'created', 'sequence', 'incident', 'alert_key', 'turns', 'dead', 'head:turns', 'last_turn', 'question',
    'approval', 'runbook_task', 'task_state', 'outcome')
  if not s.created then return {} end
  local turn_state, alerts, last_turn = 'idle', '', ''
  if s['head:turns'] then
    turn_state = call('ZSCORE', keys.leased('turns'), s['head:turns']) and 'running' or 'queued'
  end
  if in_full then
    alerts = frozen and frozen.alerts or call('HGET', session, 'alerts') or ''
    last_turn = s.last_turn and event_of(entry_at(key, s.last_turn)) or ''
  end
  return { key, s.created, call('ZSCORE', keys.activity, key), s.sequence, turn_state, s.turns or 0, s.dead or 0, s.question or 0,
    frozen and frozen.incident or s.incident or '', s.alert_key or '', alerts, last_turn,
    s.approval or '', s.runbook_task or '', s.task_state or '', in_full and s.alert_key and count_earlier(key) or 0, s.outcome or '' }
end
