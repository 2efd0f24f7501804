package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
)

// inFlight holds turns open for longer than two leases. One that lost its lease would begin again.
func inFlight() []figure {
	const count = 10_000
	s := start(apart, fmt.Sprintf("agui: {url: $UPSTREAM/holding}, limits: {concurrency: %d}", count))
	defer s.stop()
	s.trigger(count)
	await("all are running", func() bool { return s.held.Load() >= count })
	time.Sleep(25 * time.Second)
	close(s.release)
	await("all have a note", func() bool { return s.noted() == count })
	var most float64
	for _, cmd := range s.processes {
		most += float64(get(get(procfs.NewProc(cmd.Process.Pid)).NewStatus()).VmHWM) / (1 << 20)
	}
	return []figure{{"peak MiB of each service, summed", most}, {"leases lost", float64(s.held.Load() - count)}}
}

func idle() []figure {
	const watched = 10 * time.Second
	s := start(serve, a2aAgent)
	defer s.stop()
	_, before := usage(s.processes...)
	time.Sleep(watched)
	mib, after := usage(s.processes...)
	own := get(get(procfs.NewProc(s.processes[0].Process.Pid)).NewStatus()).RssAnon
	return []figure{{"MiB", mib}, {"MiB without the binary's pages", float64(own) / (1 << 20)}, {"% of a core", 100 * (after - before).Seconds() / watched.Seconds()}, {"ms until ready", milliseconds(s.readyIn)}}
}

func redisMemory() (figures []figure) {
	const count = 10_000
	came := float64(len(webhook("triggered", count)) + len(alerts("Q10000", "Q10000")) + len(finding))
	for _, pipeline := range []string{peer, serve} {
		s := start(pipeline, a2aAgent)
		used := func() float64 {
			time.Sleep(3 * time.Second) // Redis frees its clients' buffers once they are idle.
			return get(strconv.ParseFloat(s.redis.InfoMap(context.Background(), "memory").Item("Memory", "used_memory"), 64))
		}
		s.storm(warmUp)
		before := used()
		s.storm(count)
		each := (used() - before) / count
		figures = append(figures, figure{pipeline + ", bytes an incident", each})
		s.stop()
	}
	return append(figures, figure{serve + ", times the webhook, alerts and reply", figures[1].value / came})
}
