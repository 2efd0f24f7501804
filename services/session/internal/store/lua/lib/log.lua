-- A session's log. Events are protobuf that Lua never reads, so what a script
-- decides about one is stored beside it.

-- role is set for a message that an agent is to see: 'record', 'input', or 'own'
-- for an input that only its own turn gets, whatever becomes of that.
local function add_entry(stream, id, event, work, role)
  call('XADD', stream, id, 'e', event, 't', now_text,
    'w', work.id or '', 'q', work.queue or '', 'a', work.attempt or 0, 'r', role or '', 'k', work.task or '')
end

local function event_of(entry) return entry[2][2] end
local function time_of(entry) return tonumber(entry[2][4]) end
local function work_of(entry) return entry[2][6] end
local function role_of(entry) return entry[2][12] end
local function task_of(entry) return entry[2][14] or '' end
local function sequence_of(entry) return tonumber(string.match(entry[1], '^%d+')) end

-- The newest this many events of a session are kept for as long as the session is.
local ALWAYS_KEPT = 10000

-- Redis sets 4 KB aside for a new stream, which is three times what most incidents
-- come to. A copy is only as large as its content, and grows with it. Where
-- either command is missing or forbidden, the write around this must still go through.
local function shrink_log(key)
  if redis.pcall('COPY', keys.log(key), keys.spare) == 1 and redis.pcall('RENAME', keys.spare, keys.log(key)).err then
    call('DEL', keys.spare)
  end
end

local function log(key, event, work, role)
  local sequence = call('HINCRBY', keys.session(key), 'sequence', 1)
  add_entry(keys.log(key), sequence .. '-0', event, work, role)
  if sequence == 1 then shrink_log(key) end
  if sequence == ALWAYS_KEPT + 1 then call('SADD', keys.long, key) end
  call('ZADD', keys.activity, now_text, key)
  wake('session ' .. key)
  return sequence
end

local function entry_at(key, sequence)
  return call('XRANGE', keys.log(key), sequence .. '-0', sequence .. '-0')[1]
end
