-- In:  the index ('open_on', 'alert_key', 'runbook' or '') and its value; the greatest
--      creation time to return, as a range bound; how many.
-- Out: their views, newest first.

local index, value, newest, count = take(), take(), take(), take()
local views = {}
for i, key in ipairs(call('ZREVRANGEBYSCORE', index == '' and keys.sessions or keys[index](value), newest, '-inf', 'LIMIT', 0, count)) do
  views[i] = view(key, false)
end
return views
