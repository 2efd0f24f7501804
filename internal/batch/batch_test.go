package batch

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestWaitingItemsTravelTogetherAndFailApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const items, bad = 20, 13
		var largest int
		var mu sync.Mutex
		batcher := New(func(_ context.Context, numbers []int) (doubled []int, _ error) {
			mu.Lock()
			defer mu.Unlock()
			if largest = max(largest, len(numbers)); slices.Contains(numbers, bad) {
				return nil, status.Error(codes.InvalidArgument, "unlucky")
			}
			for _, n := range numbers {
				doubled = append(doubled, 2*n)
			}
			return doubled, nil
		})
		var callers sync.WaitGroup
		for n := range items {
			callers.Go(func() {
				if got, err := batcher.Do(t.Context(), n); (err != nil) != (n == bad) || (err == nil && got != 2*n) {
					t.Errorf("%d gave %d, %v", n, got, err)
				}
			})
		}
		synctest.Wait()
		go batcher.Run(t.Context())
		callers.Wait()
		if largest < items/senders {
			t.Errorf("the largest batch had %d items", largest)
		}
	})
}
