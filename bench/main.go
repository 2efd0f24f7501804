// Command bench measures the mesh beside a BullMQ pipeline, and prints the medians.
// `make bench` runs it from the top of the repository, on Linux.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A figure is one number from one round.
type figure struct {
	name  string
	value float64
}

type measure struct {
	name string
	run  func() []figure
}

func main() {
	only, rounds := flag.String("only", "", "a regular expression for the measures to run"), flag.Int("rounds", 3, "how often each runs")
	flag.Parse()
	for _, m := range []measure{
		{"throughput", throughput}, {"latency", latency}, {"chunks", chunkDelay}, {"in flight", inFlight}, {"idle", idle},
		{"memory", redisMemory}, {"stored sessions", manySessions}, {"long session", longSession}, {"commands", commands},
	} {
		if !regexp.MustCompile(*only).MatchString(m.name) {
			continue
		}
		var all [][]figure
		for round := range *rounds {
			fmt.Fprintf(os.Stderr, "%s, round %d of %d\n", m.name, round+1, *rounds)
			all = append(all, m.run())
		}
		for i, f := range all[0] {
			var values []float64
			for _, round := range all {
				values = append(values, round[i].value)
			}
			fmt.Printf("%-62s %9.2f   %.2f\n", m.name+": "+f.name, percentile(values, 50), values)
		}
	}
}

func percentile(values []float64, percent int) float64 {
	return slices.Sorted(slices.Values(values))[len(values)*percent/100]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// must ends the run. The processes that it has started die with it.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

// inParallel calls do with each number below count, from some goroutines.
func inParallel(goroutines, count int, do func(int)) {
	var next atomic.Int64
	var running sync.WaitGroup
	for range goroutines {
		running.Go(func() {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				do(i)
			}
		})
	}
	running.Wait()
}

func await(what string, holds func() bool) {
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			panic("gave up waiting until " + what)
		}
	}
}
