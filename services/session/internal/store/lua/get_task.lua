-- In:  the task id; the caller that is given it, or ''; how many events.
-- Out: its view, which is empty if there is no such task.

local task, caller, max_events = load_task(take()), take(), take_number()
if not task or (caller ~= '' and caller ~= task.caller) then return {} end
if caller ~= '' and task.state ~= 'queued' and task.state ~= 'running' then
  local known = fields(keys.task(task.id), 'events', 'collected')
  local last = string.match(known.events, '%d+$')
  if known.collected ~= last then call('HSET', keys.task(task.id), 'collected', last) end
end
return (task_view(task.id, max_events))
