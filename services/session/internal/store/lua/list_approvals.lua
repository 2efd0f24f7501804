-- In:  a code, or '' for the oldest open approvals.
-- Out: their views.

local MAX_APPROVALS, MAX_BYTES = 1000, 8 * 1024 * 1024

local code, views, room = take(), {}, MAX_BYTES
for _, listed in ipairs(code ~= '' and { code } or call('ZRANGE', keys.approvals, 0, MAX_APPROVALS - 1)) do
  local approval = load_approval(listed)
  if room > 0 and approval and (code ~= '' or not overdue_approval(approval)) then
    local found = approval_view(approval)
    views[#views + 1], room = found, room - #event_of(found[4])
  end
end
return views
