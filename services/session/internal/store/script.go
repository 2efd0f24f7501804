package store

import (
	"embed"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

//go:embed lua
var sources embed.FS

type scripts struct {
	admit, claim, heartbeat, append, finish, redrive, expire, backfill          *redis.Script
	stop, getTask, listTasks, decide, listApprovals, findEvent, setRunbookTask  *redis.Script
	getSession, listSessions, readLog, listIgnored, listDead, status, setPaused *redis.Script
}

var loadScripts = sync.OnceValue(func() scripts {
	shared := readLua("lib/keys", "lib/call", "lib/log", "lib/rank", "lib/session", "lib/task", "lib/work", "lib/approval", "lib/stop", "lib/storm")
	functions := definition.FindAllStringSubmatchIndex(shared, -1)
	script := func(name string) *redis.Script { return redis.NewScript(link(shared, functions, readLua(name))) }
	return scripts{
		admit: script("admit"), claim: script("claim"), heartbeat: script("heartbeat"),
		append: script("append"), finish: script("finish"), redrive: script("redrive"), expire: script("expire"),
		getSession: script("get_session"), listSessions: script("list_sessions"), readLog: script("read_log"),
		stop: script("stop"), getTask: script("get_task"), listTasks: script("list_tasks"),
		decide: script("decide"), listApprovals: script("list_approvals"), findEvent: script("find_event"), setRunbookTask: script("set_runbook_task"),
		listIgnored: script("list_ignored"), listDead: script("list_dead"), backfill: script("backfill"),
		status: script("status"), setPaused: script("set_paused"),
	}
})

// A function at the top level of a file, on one line or on several.
var definition = regexp.MustCompile(`(?m)^(?:local )?function ([\w.]+)\((?:.* end$|(?s:.*?)^end$)`)

// link puts the shared code before a script, since Redis has no require, and passes
// its result through reply. Each call of a script builds every function anew, so those
// that nothing after them names are left out.
func link(shared string, functions [][]int, script string) string {
	source := "return reply((function()\n" + script + "\nend)())"
	for _, at := range slices.Backward(functions) {
		whole, name := shared[at[0]:at[1]], shared[at[2]:at[3]]
		if shared, source = shared[:at[0]], shared[at[1]:]+source; strings.Contains(source, name) {
			source = whole + source
		}
	}
	return shared + source
}

// readLua joins files, without their comments, which might name a function.
func readLua(names ...string) string {
	var code strings.Builder
	for _, name := range names {
		text, err := sources.ReadFile("lua/" + name + ".lua")
		if err != nil {
			panic(err)
		}
		for line := range strings.Lines(string(text)) {
			if !strings.HasPrefix(strings.TrimSpace(line), "--") {
				code.WriteString(line)
			}
		}
	}
	return code.String()
}
