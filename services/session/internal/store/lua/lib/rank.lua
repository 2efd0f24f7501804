-- The order of ready work. A rank is a level and then a time in ms, as one number.
-- Priority 3 is level 0, which is where the first release's plain times fall.
local LEVEL = 1e13
local STOPPING, CARRYING_ON, AWAITED, LAST_LEVEL = -5, -4, -3, 2
local HOUR = 3600 * 1000

local function rank_at(level, time) return whole(level * LEVEL + time) end
local function level_of(rank) return math.floor(tonumber(rank) / LEVEL) end
local function time_in(rank) return tonumber(rank) - level_of(rank) * LEVEL end

-- The ready work that has waited longest, from a level on, and since when.
local function oldest_ready(queue, first_level)
  local id, since = nil, now
  for level = first_level, LAST_LEVEL do
    local first = call('ZRANGEBYSCORE', keys.ready(queue), rank_at(level, 0), '(' .. rank_at(level + 1, 0), 'WITHSCORES', 'LIMIT', 0, 1)
    if first[1] and time_in(first[2]) <= since then id, since = first[1], time_in(first[2]) end
  end
  return id, since
end
