-- Out: {1 if paused, dead letters, open approvals, turns begun in the last hour,
--      {recent turn, ...}, {{queue, ready, delayed, leased, age in ms}, ...}}.
local queues = {}
for i, queue in ipairs(call('SMEMBERS', keys.queues)) do
  local _, since = oldest_ready(queue, STOPPING)
  queues[i] = { queue, call('ZCARD', keys.ready(queue)), call('ZCARD', keys.delayed(queue)), call('ZCARD', keys.leased(queue)), now - since }
end
return { call('HEXISTS', keys.agent, 'paused'), call('ZCARD', keys.dead), call('ZCARD', keys.approvals),
  call('ZCOUNT', keys.starts, '(' .. whole(now - HOUR), '+inf'), call('LRANGE', keys.recent, 0, -1), queues }
