-- In:  the index and its value; the greatest creation time to return, as a range bound; how many.
-- Out: their views, newest first.
local indexes = { sessions = keys.sessions, open = keys.open, open_on = keys.open_on, alert_key = keys.alert_key, runbook = keys.runbook }
local index, value, newest, count = indexes[take()], take(), take(), take()
if type(index) == 'function' then index = index(value) end
local views = {}
for i, key in ipairs(call('ZREVRANGEBYSCORE', index, newest, '-inf', 'LIMIT', 0, count)) do
  views[i] = view(key, false)
end
return views
