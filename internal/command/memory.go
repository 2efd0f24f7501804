package command

import (
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

// tuneCollector lets garbage grow to 32 MiB plus half of what is live, unless GOGC or
// GOMEMLIMIT is set. With Go's default, a small heap is collected every few incidents,
// and that of thousands of open turns doubles.
func tuneCollector() (stop func()) {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	debug.SetGCPercent(50)
	floor := make([]byte, 64<<20) // Pages that are never touched take no memory.
	afterStart := time.AfterFunc(2*time.Second, debug.FreeOSMemory)
	return func() {
		afterStart.Stop()
		runtime.KeepAlive(floor)
	}
}
