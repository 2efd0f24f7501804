package main

import (
	"cmp"
	"fmt"
	"time"
)

const (
	a2aAgent = "a2a: {url: $UPSTREAM}, limits: {concurrency: 256}"
	warmUp   = 2000
)

// throughput also tells where the processor time goes.
func throughput() (figures []figure) {
	const count = 10_000
	var peerRate float64
	for _, pipeline := range []string{peer, limit, serve, apart} {
		s := start(pipeline, a2aAgent)
		s.storm(warmUp)
		_, own := usage(s.processes...)
		_, redis := usage(s.server)
		rate := count / s.storm(count).Seconds()
		_, ownAfter := usage(s.processes...)
		_, redisAfter := usage(s.server)
		s.stop()
		peerRate = cmp.Or(peerRate, rate)
		figures = append(figures, figure{pipeline + ", incidents a second", rate}, figure{pipeline + ", times the peer", rate / peerRate},
			figure{pipeline + ", own CPU ms an incident", milliseconds(ownAfter-own) / count}, figure{pipeline + ", Redis CPU ms an incident", milliseconds(redisAfter-redis) / count})
	}
	return figures
}

// latency sends on a schedule, and counts from when each was due.
func latency() (figures []figure) {
	const count, every = 2000, time.Second / 200
	for _, pipeline := range []string{peer, serve, apart} {
		s := start(pipeline, a2aAgent)
		s.storm(warmUp)
		began := time.Now().Add(time.Second)
		due := func(i int) time.Time { return began.Add(time.Duration(i) * every) }
		inParallel(senders, count, func(i int) {
			time.Sleep(time.Until(due(i)))
			s.post("triggered", warmUp+i)
		})
		await("all have a note", func() bool { return s.noted() == warmUp+count })
		s.stop()
		var took []float64
		for i := range count {
			took = append(took, milliseconds(s.notes[fmt.Sprint("Q", warmUp+i)].Sub(due(i))))
		}
		figures = append(figures, figure{pipeline + ", median ms", percentile(took, 50)}, figure{pipeline + ", p99 ms", percentile(took, 99)})
	}
	return figures
}
