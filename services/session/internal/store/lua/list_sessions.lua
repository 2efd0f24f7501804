-- In:  the index ('sessions', 'open', 'open_on', 'alert_key' or 'runbook') and its
--      value; the greatest creation time to return, as a range bound; how many.
-- Out: their views, newest first.
local index, value, newest, count = keys[take()], take(), take(), take()
if type(index) == 'function' then index = index(value) end
local views = {}
for i, key in ipairs(call('ZREVRANGEBYSCORE', index, newest, '-inf', 'LIMIT', 0, count)) do
  views[i] = view(key, false)
end
return views
