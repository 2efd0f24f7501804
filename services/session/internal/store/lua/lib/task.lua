-- Tasks. A task has no content of its own: it lists events of its session's log.

local function task_indexes(task, state)
  return { keys.tasks(task.caller, '', state), keys.tasks(task.caller, task.session, state) }
end

local function load_task(id)
  local task = fields(keys.task(id), 'caller', 'session', 'state', 'question', 'route')
  task.id = id
  return task.caller and task
end

local function set_task_state(task, state)
  if task.state == state then return end
  local time = unique_time(keys.tasks(task.caller, '', ''))
  if task.state then
    for _, index in ipairs(task_indexes(task, task.state)) do call('ZREM', index, task.id) end
  end
  for _, listed_as in ipairs({ '', state }) do
    for _, index in ipairs(task_indexes(task, listed_as)) do call('ZADD', index, time, task.id) end
  end
  call('HSET', keys.task(task.id), 'state', state, 'updated', time)
end

local function add_task_event(task, sequence)
  call('HSET', keys.task(task.id), 'events', (call('HGET', keys.task(task.id), 'events') or '') .. ' ' .. sequence)
end

local function open_task(id, caller, key, conversation)
  call('HSET', keys.task(id), 'caller', caller, 'session', key, 'conversation', conversation, 'created', now_text)
  call('ZADD', keys.tasks('', key, ''), whole(now_us), id)
end

local function delete_task(id)
  local task = load_task(id)
  if not task then return end
  for _, listed_as in ipairs({ '', task.state }) do
    for _, index in ipairs(task_indexes(task, listed_as)) do call('ZREM', index, id) end
  end
  call('ZREM', keys.tasks('', task.session, ''), id)
  call('DEL', keys.task(id))
end

-- The task of a turn, unless it has none or that has been trimmed away.
local function task_of_turn(turn) return turn.task and load_task(turn.task) end

local function has_question(task) return task.state == 'waiting' and task.question ~= '' end

local function task_gains_turn(task)
  if call('HINCRBY', keys.task(task.id), 'turns', 1) == 1 then set_task_state(task, 'queued') end
end

-- A task takes the state that its last turn ends in.
-- One that waits for an approval has no question to answer.
local function task_loses_turn(task, sequence, ending, route, question)
  add_task_event(task, sequence)
  if call('HINCRBY', keys.task(task.id), 'turns', -1) > 0 then return end
  if ending == 'waiting' then call('HSET', keys.task(task.id), 'question', question, 'route', route) end
  set_task_state(task, ending)
end

-- What Go makes a Task of, with its events last first, and their size.
local function task_view(id, max_events)
  local MAX_BYTES = 2 * 1024 * 1024
  local t = fields(keys.task(id), 'session', 'caller', 'conversation', 'state', 'created', 'updated', 'collected', 'events')
  local sequences, entries, bytes = {}, {}, 0
  for sequence in string.gmatch(t.events, '%d+') do sequences[#sequences + 1] = sequence end
  for i = #sequences, math.max(#sequences - max_events + 1, 1), -1 do
    if bytes > MAX_BYTES then break end
    entries[#entries + 1] = entry_at(t.session, sequences[i])
    bytes = bytes + #event_of(entries[#entries])
  end
  return { id, t.session, t.caller, t.conversation, t.state, t.created, t.updated, t.collected or 0, entries }, bytes
end
