// Package batch turns concurrent single calls into calls that carry many. A
// batch holds only what is already waiting, so a lone item is never delayed.
package batch

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	maxItems = 64
	// With two senders a call that hangs on one replica does not hold up the next.
	// More would make the batches smaller.
	senders     = 2
	callTimeout = 3 * time.Second
)

// Batcher sends items through one gRPC call that answers each in order.
type Batcher[In, Out any] struct {
	call    func(context.Context, []In) ([]Out, error)
	waiting chan request[In, Out]
}

type request[In, Out any] struct {
	item   In
	answer chan answer[Out]
}

type answer[Out any] struct {
	value Out
	err   error
}

// New returns a Batcher, which sends nothing until it is run.
func New[In, Out any](call func(context.Context, []In) ([]Out, error)) *Batcher[In, Out] {
	return &Batcher[In, Out]{call: call, waiting: make(chan request[In, Out])}
}

// Do sends one item and waits for its answer. If ctx ends first, the item may
// still be sent.
func (b *Batcher[In, Out]) Do(ctx context.Context, item In) (Out, error) {
	var none Out
	req := request[In, Out]{item: item, answer: make(chan answer[Out], 1)}
	select {
	case b.waiting <- req:
	case <-ctx.Done():
		return none, ctx.Err()
	}
	select {
	case a := <-req.answer:
		return a.value, a.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// Run sends batches until ctx ends.
func (b *Batcher[In, Out]) Run(ctx context.Context) {
	var running sync.WaitGroup
	for range senders {
		running.Go(func() {
			for {
				select {
				case first := <-b.waiting:
					b.send(ctx, b.gather(first))
				case <-ctx.Done():
					return
				}
			}
		})
	}
	running.Wait()
}

func (b *Batcher[In, Out]) gather(first request[In, Out]) []request[In, Out] {
	requests := []request[In, Out]{first}
	for len(requests) < maxItems {
		select {
		case next := <-b.waiting:
			requests = append(requests, next)
		default:
			return requests
		}
	}
	return requests
}

func (b *Batcher[In, Out]) send(ctx context.Context, requests []request[In, Out]) {
	items := make([]In, len(requests))
	for i, req := range requests {
		items[i] = req.item
	}
	callCtx, cancel := context.WithTimeout(ctx, callTimeout)
	values, err := b.call(callCtx, items)
	cancel()
	if err == nil && len(values) != len(items) {
		err = fmt.Errorf("got %d answers for %d items", len(values), len(items))
	}
	for i, req := range requests {
		switch {
		case err == nil:
			req.answer <- answer[Out]{value: values[i]}
		case len(requests) > 1 && !Transient(err):
			// One bad item must not fail those that happened to travel with it.
			b.send(ctx, requests[i:i+1])
		default:
			req.answer <- answer[Out]{err: err}
		}
	}
}

// Transient reports whether a gRPC call failed for a reason other than what it carried.
func Transient(err error) bool {
	code := status.Code(err)
	return code == codes.Unavailable || code == codes.DeadlineExceeded || code == codes.Canceled
}
