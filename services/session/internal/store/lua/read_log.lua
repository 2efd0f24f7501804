-- In:  the session key; the last sequence seen; the last delta seen, or -1 for none at all.
-- Out: {1 if the session exists, 1 if more follow, {event, ...}, {delta, ...}}.

local MAX_EVENTS, MAX_BYTES = 200, 2 * 1024 * 1024

local key, after, delta_after = take(), take_number(), take_number()
local last = tonumber(call('HGET', keys.session(key), 'sequence') or 0)
if last == 0 then return { 0, 0, {}, {} } end

local events, room = {}, MAX_BYTES
if after < last then
  for i, entry in ipairs(call('XRANGE', keys.log(key), (after + 1) .. '-0', '+', 'COUNT', MAX_EVENTS)) do
    if room <= 0 then break end
    events[i], room = entry, room - #event_of(entry)
  end
end
local reached, deltas = #events > 0 and sequence_of(events[#events]) or after, {}
if delta_after >= 0 and after <= last then
  deltas = call('XRANGE', keys.deltas(key), after .. '-' .. (delta_after + 1), (reached + 1) .. '-0')
end
return { 1, reached < last and 1 or 0, events, deltas }
