-- Starts a runbook task, or changes the state of one that is running or paused.
-- In:  the session key; the runbook's id; the task if it is being started, else '';
--      the new state; the event to log; what take_stop reads.
-- Out: the session's view, which is empty if there is no such session.

local key, runbook, task, state, event = take(), take(), take(), take(), take()
local session = keys.session(key)
local before = call('HGET', session, 'task_state')
if task ~= '' then
  open_session(key)
  call('HSET', session, 'runbook_task', task, 'runbook', runbook)
  call('ZADD', keys.runbook(runbook), call('HGET', session, 'created'), key)
end
if state ~= before and (task ~= '' or before == 'running' or before == 'paused') then
  call('HSET', session, 'task_state', state)
  log(key, event, {})
  if state ~= 'running' then stop_turns(key, '', take_stop()) end
end
return reply(view(key, false))
