-- In:  the session key; names of events.
-- Out: {the session's view, {the event of the first name that it has}}.

local key = take()
while arguments_left() do
  local sequence = call('ZSCORE', keys.names(key), take())
  if sequence then return { view(key, false), { entry_at(key, sequence) } } end
end
return { view(key, false), {} }
