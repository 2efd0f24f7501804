-- A script's arguments, its clock, and its reply.
local call = redis.call

local taken = 0
local function take()
  taken = taken + 1
  return ARGV[taken]
end
local function take_number() return tonumber(take()) end
local function take_flag() return take() == '1' end
local function arguments_left() return taken < #ARGV end

local clock = call('TIME')
local now_us = clock[1] * 1000000 + clock[2]
local now = math.floor(now_us / 1000)

-- Lua would write a large number with an exponent.
local function whole(number) return string.format('%.0f', number) end
local now_text = whole(now)

-- Whoever waits on a topic is told once, when the script ends. The channel and
-- the topics are spelled as in keys.go.
local topics, woken = {}, {}
local function wake(topic)
  if not woken[topic] then
    woken[topic] = true
    topics[#topics + 1] = root .. topic
  end
end

-- What came of each attempt that the script ended, for the metrics.
local tally = {}
local function count_ending(queue, outcome, ms) tally[#tally + 1] = { queue, outcome, ms or -1 } end

local function reply(value)
  if value.err then return value end
  if #topics > 0 then call('PUBLISH', 'im:wake', table.concat(topics, '\n')) end
  return { value, tally }
end

-- The named fields of a hash as a table. One that is missing is nil.
local function fields(key, ...)
  local names, values, found = { ... }, call('HMGET', key, ...), {}
  for i = 1, #names do
    if values[i] then found[names[i]] = values[i] end
  end
  return found
end

-- The time in µs, moved past the set's highest score. That makes each score
-- unique, so that a page can start at one.
local function unique_time(set)
  return whole(math.max(now_us, (tonumber(call('ZREVRANGE', set, 0, 0, 'WITHSCORES')[2]) or 0) + 1))
end

local function lowest_score(key)
  return tonumber(call('ZRANGE', key, 0, 0, 'WITHSCORES')[2])
end
