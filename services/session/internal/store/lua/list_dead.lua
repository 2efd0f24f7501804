-- Out: for each of the oldest dead letters, {session key, the event that gave it up}.

local MAX_LETTERS = 1000

local letters = {}
for i, id in ipairs(call('ZRANGE', keys.dead, 0, MAX_LETTERS - 1)) do
  local key = call('HGET', keys.work(id), 'session')
  letters[i] = { key, entry_at(key, call('HGET', keys.session(key), 'dead:' .. id)) }
end
return letters
