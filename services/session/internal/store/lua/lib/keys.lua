-- Every key of an agent. KEYS[1] is their common start, which holds the hash
-- tag, so all of them are in the slot that the script was sent to.
local root = KEYS[1]

local keys = {
  -- Sorted sets of session keys: by creation in µs, and by last event in ms.
  sessions = root .. 'sessions',
  activity = root .. 'activity',
  -- A sorted set of those whose incident is open, scored like the first.
  open = root .. 'open',
  -- A hash of what holds for the whole agent.
  agent = root .. 'agent',
  -- A set of the names of the queues that have had work.
  queues = root .. 'queues',
  -- A sorted set of the turns that began in the last hour, by when.
  starts = root .. 'starts',
  -- A capped list of "<time> <ms> <outcome> <session key>", the last turn first.
  recent = root .. 'recent',
  -- A set of the sessions whose logs are long enough to be trimmed.
  long = root .. 'long',
  -- A capped stream of messages that had no session.
  ignored = root .. 'ignored',
  -- A sorted set of work ids, by when they were given up.
  dead = root .. 'dead',
  -- A sorted set of the codes of open approvals, by when they were asked.
  approvals = root .. 'approvals',
  -- It exists only while a script runs.
  spare = root .. 'spare',
}

-- A hash, a stream of events with ids "<sequence>-0", and a stream of text
-- deltas with ids "<sequence before>-<count>", so that the two sort together.
function keys.session(key) return root .. 'session:' .. key end
function keys.log(key) return root .. 'log:' .. key end
function keys.deltas(key) return root .. 'deltas:' .. key end

-- A sorted set of names for a session's events, by their sequence: "message <id>",
-- and for a turn's end that asks for approval, "code <code>" and "call <id>".
function keys.names(key) return root .. 'names:' .. key end

-- A hash, kept as long as the event that asked.
function keys.approval(code) return root .. 'approval:' .. code end

-- Indexes, scored like keys.sessions.
function keys.open_on(service) return root .. 'open:' .. service end
function keys.runbook(id) return root .. 'runbook:' .. id end
function keys.alert_key(alert_key) return root .. 'alert:' .. alert_key end

-- A hash, and sorted sets of task ids by their last change in µs. An empty
-- caller, session key or state stands for any.
function keys.task(id) return root .. 'task:' .. id end
function keys.tasks(caller, key, state) return root .. 'tasks:' .. caller .. ' ' .. key .. ' ' .. state end

-- A string that expires: what became of the message with this digest.
function keys.seen(digest) return root .. 'seen:' .. digest end

-- A hash, and the sorted sets of which one holds its id while it is first in
-- its lane: by rank, by when it is due, and by when its lease ends.
function keys.work(id) return root .. 'work:' .. id end
function keys.ready(queue) return root .. 'ready:' .. queue end
function keys.delayed(queue) return root .. 'delayed:' .. queue end
function keys.leased(queue) return root .. 'leased:' .. queue end
