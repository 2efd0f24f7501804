-- In:  the caller; the session key or ''; the state or ''; the latest and earliest
--      change, as range bounds; how many tasks; how many events for each.
-- Out: {how many match, 1 if more follow, {view, ...}}.

local MAX_BYTES = 2 * 1024 * 1024

local index = keys.tasks(take(), take(), take())
local latest, earliest, count, max_events = take(), take(), take_number(), take_number()
local ids, views, room = call('ZREVRANGEBYSCORE', index, latest, earliest, 'LIMIT', 0, count + 1), {}, MAX_BYTES
for i, id in ipairs(ids) do
  if i > count or room <= 0 then break end
  local task, bytes = task_view(id, max_events)
  views[i], room = task, room - bytes
end
return { call('ZCOUNT', index, earliest, '+inf'), #ids > #views and 1 or 0, views }
