-- Stops turns.
-- In:  the session key; a turn's or task's id, or '' for all turns; what take_stop reads.
-- Out: {1 if the session exists, {turn id, ...}}.

local key, id = take(), take()
if call('EXISTS', keys.session(key)) == 0 then return { 0, {} } end
return { 1, stop_turns(key, id, take_stop()) }
