-- Stores the progress of leased work, and renews the leases.
-- In:  the lease in ms; then for each, the work id, the token, and what
--      take_progress reads.
-- Out: for each, the status of its lease.

local MAX_DELTAS = 10000

local function take_progress()
  local p = { events = {} }
  p.number, p.has_checkpoint, p.checkpoint = take_number(), take_flag(), take()
  p.calls_started = take()
  p.update = take_update()
  for i = 1, take_number() do
    local is_delta, event = take_flag(), take()
    p.events[i] = { is_delta = is_delta, event = event }
  end
  return p
end

local function add_delta(work, event)
  local session, deltas = keys.session(work.session), keys.deltas(work.session)
  add_entry(deltas, call('HGET', session, 'sequence') .. '-' .. call('HINCRBY', session, 'deltas', 1), event, work)
  call('XTRIM', deltas, 'MAXLEN', MAX_DELTAS)
  wake('session ' .. work.session)
end

-- The check and the record are one step, so that no resolve falls between them.
local function record_start(work, started)
  local approval = work.approval and load_approval(work.approval)
  work.void = started == 'true' and not (approval and approval.state == 'approved')
  if work.void or not approval then return end
  if started == 'true' then
    call('HSET', keys.approval(approval.code), 'started', 1)
  else
    call('HDEL', keys.approval(approval.code), 'started')
    if call('HEXISTS', keys.work(work.id), 'outdated') == 1 then void_approval_of(work) end
  end
end

local function apply(work, p)
  local key = keys.work(work.id)
  call('HSET', key, 'number', p.number)
  if p.checkpoint ~= '' then
    call('HSET', key, 'checkpoint', p.checkpoint, 'saved', now_text)
  elseif p.has_checkpoint then
    call('HDEL', key, 'checkpoint', 'saved')
  end
  if update_incident(work.session, p.update) then void_approvals(work.session) end
  -- What a turn has found out is a part of its input from here on.
  if work.kind == 'turn' and p.update.incident ~= '' and not p.update.partial then
    call('HSET', key, 'incident', p.update.incident)
  end
  for _, item in ipairs(p.events) do
    if item.is_delta then add_delta(work, item.event) else log(work.session, item.event, work) end
  end
end

local lease_ms, statuses = take_number(), {}
while arguments_left() do
  local work = leased_work(take(), take())
  local progress = take_progress()
  if work then
    if progress.calls_started ~= '' and progress.number >= tonumber(work.number or 0) then record_start(work, progress.calls_started) end
    if progress.number > tonumber(work.number or 0) then apply(work, progress) end
    if progress.update.alerts ~= '' then work.earlier = count_earlier(work.session) end
    renew(work, lease_ms)
  end
  statuses[#statuses + 1] = status_of(work)
end
return statuses
