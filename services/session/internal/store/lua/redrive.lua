-- Queues a dead letter again.
-- In:  the work id; the event to log.
-- Out: {1 if it was a dead letter}.

local id, event = take(), take()
if call('ZREM', keys.dead, id) == 0 then return { 0 } end
local work = load_work(id)
call('HDEL', keys.session(work.session), 'dead:' .. id)
call('HINCRBY', keys.session(work.session), 'dead', -1)
log(work.session, event, work)
join_lane(work)
return { 1 }
