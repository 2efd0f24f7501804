-- Renews leases.
-- In:  the lease in ms; then for each, the work id and the token.
-- Out: for each, the status of its lease.

local lease_ms, statuses = take_number(), {}
while arguments_left() do
  local work = leased_work(take(), take())
  if work then renew(work, lease_ms) end
  statuses[#statuses + 1] = status_of(work)
end
return statuses
