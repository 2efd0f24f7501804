-- Ends attempts. A turn's end and its deliveries are written together.
-- In:  a random nonce; the first backoff in ms; then for each, the work id, the
--      token, and what take_result reads.
-- Out: for each, the status of its lease.

local MAX_BACKOFF_STEPS = 300

local nonce, backoff_ms = take(), take_number()

local function take_result()
  local r = {}
  r.verdict, r.ending, r.event, r.give_up_event, r.memory = take(), take(), take(), take(), take()
  r.hold_ms, r.max_failures, r.jitter, r.trace = take_number(), take_number(), take_number(), take()
  return r
end

local function postpone(work, event, wait_ms)
  local reason = redis.sha1hex(event)
  if reason ~= work.reason then
    call('HSET', keys.work(work.id), 'reason', reason)
    log(work.session, event, work)
  end
  call('ZADD', keys.delayed(work.queue), whole(now + wait_ms), work.id)
  -- Waiting claims must learn when it comes due.
  wake('queue ' .. work.queue)
end

local function finish(work, r)
  end_lease(work)
  if r.memory ~= '' then call('HSET', keys.session(work.session), 'memory:' .. work.queue, r.memory) end
  if r.verdict == 'done' then
    complete(work, r.event, r.trace, nonce, r.ending)
  elseif r.verdict == 'fail' then
    give_up(work, r.give_up_event, r.trace, nonce)
  elseif r.verdict == 'hold' then
    postpone(work, r.event, r.hold_ms)
  else
    local failures = call('HINCRBY', keys.work(work.id), 'failures', 1)
    if failures >= r.max_failures then return give_up(work, r.give_up_event, r.trace, nonce) end
    postpone(work, r.event, backoff_ms * math.min(2 ^ (failures - 1), MAX_BACKOFF_STEPS) * r.jitter)
  end
end

local statuses = {}
while arguments_left() do
  local work = take_leased_work()
  local result = take_result()
  if work then finish(work, result) end
  statuses[#statuses + 1] = status_of(work)
end
return reply(statuses)
