-- Starts a runbook task, or changes the state of one that is running or paused.
-- In:  the session key; the runbook's id; the task if it is being started, else '';
--      1 for a rehearsal; the new state; the event to log; what take_stop reads.
-- Out: the session's view, which is empty if there is no such session.

local key, runbook, task, rehearsal, state, event = take(), take(), take(), take(), take(), take()
local stop = take_stop()
local session = keys.session(key)
local before = call('HGET', session, 'task_state')
if task ~= '' then
  open_session(key)
  -- Nothing that was asked or allowed in a rehearsal holds for the live run.
  if (call('HGET', session, 'rehearsal') or rehearsal) ~= rehearsal then
    stop_turns(key, '', stop)
    forget_standing(key)
  end
  call('HSET', session, 'runbook_task', task, 'runbook', runbook, 'rehearsal', rehearsal)
  call('ZADD', keys.runbook(runbook), call('HGET', session, 'created'), key)
end
if state ~= before and (task ~= '' or before == 'running' or before == 'paused') then
  call('HSET', session, 'task_state', state)
  log(key, event, {})
  if state ~= 'running' then stop_turns(key, '', stop) end
end
return view(key, false)
