-- In:  1 to pause the agent, or 0 to resume it.
if take_flag() then
  call('HSET', keys.agent, 'paused', 1)
else
  call('HDEL', keys.agent, 'paused')
  wake('queue turns')
end
return {}
