-- Decides an approval.
-- In:  its session's key, or '' for any; what take_decision reads.
-- Out: {'done' or why not, its view unless it is unknown}.

local key = take()
local approval, result = decide(take_decision(), key)
return { result, approval and approval_view(approval) or {} }
