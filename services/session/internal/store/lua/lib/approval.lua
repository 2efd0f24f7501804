-- Approvals. The turn that resumes from one is made when it is asked, first in its
-- lane and delayed until the expiry. That is what makes the other turns wait.

local function load_approval(code)
  local approval = fields(keys.approval(code), 'session', 'turn', 'state', 'expires', 'asked', 'decided', 'tools', 'started')
  approval.code = code
  return approval.session and approval
end

-- Returns the sequence of the event. One for an expiry or a voiding was stored at the start.
local function settle(approval, state, event)
  local turn, key = load_work(approval.turn), keys.approval(approval.code)
  approval.decided = log(approval.session, event or call('HGET', key, state), turn)
  call('HSET', key, 'state', state, 'decided', approval.decided)
  if approval.state == 'open' then
    call('ZREM', keys.approvals, approval.code)
    call('HDEL', keys.session(approval.session), 'approval')
    call('ZREM', keys.delayed('turns'), turn.id)
    make_ready(turn)
    local task = task_of_turn(turn)
    if task then task_gains_turn(task) end
  end
  approval.state = state
  return approval.decided
end

local function overdue_approval(approval) return approval.state == 'open' and tonumber(approval.expires) <= now end

local function void_approval_of(turn)
  local approval = turn.approval and load_approval(turn.approval)
  if approval and (approval.state == 'open' or (approval.state == 'approved' and not approval.started)) then
    settle(approval, 'void')
  end
end

local function forget_standing(key)
  for _, field in ipairs(call('HKEYS', keys.session(key))) do
    if string.match(field, '^allowed:') then call('HDEL', keys.session(key), field) end
  end
end

-- The end of an incident voids its approvals, and any that a turn under way goes on to ask for.
local function void_approvals(key)
  forget_standing(key)
  local first = call('HGET', keys.session(key), 'head:turns')
  if not first then return end
  local turn = load_work(first)
  if turn.attempt or turn.approval then call('HSET', keys.work(first), 'outdated', 1) end
  void_approval_of(turn)
end

local function take_decision()
  local d = {}
  d.code, d.state, d.standing, d.event = take(), take(), take(), take()
  return d
end

-- Returns the approval, and 'done' or why not: 'unknown', or the state that it is in.
-- An empty key stands for any session.
local function decide(d, key)
  local approval = load_approval(d.code)
  if not approval or (key ~= '' and key ~= approval.session) then return nil, 'unknown' end
  if overdue_approval(approval) then settle(approval, 'expired') end
  if approval.state ~= 'open' then return approval, approval.state end
  for tool in string.gmatch(d.standing == 'tool' and approval.tools or d.standing, '%S+') do
    call('HSET', keys.session(approval.session), 'allowed:' .. tool, 1)
  end
  settle(approval, d.state, d.event)
  return approval, 'done'
end

-- What Go makes an Approval of.
local function approval_view(approval)
  return { approval.session, overdue_approval(approval) and 'expired' or approval.state, approval.turn,
    entry_at(approval.session, approval.asked), approval.decided and event_of(entry_at(approval.session, approval.decided)) or '' }
end
