-- Renews leases.
-- In:  the lease in ms; then for each, the work id and the token.
-- Out: for each, 1 if it is held.

local lease_ms, held = take_number(), {}
while arguments_left() do
  local work = take_leased_work()
  if work then renew(work, lease_ms) end
  held[#held + 1] = work and 1 or 0
end
return held
