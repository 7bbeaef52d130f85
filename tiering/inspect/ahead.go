package inspect

import (
	"context"
	"iter"
	"sync"
)

// ahead yields what work makes of each input, in order, while it works on up to width of the inputs that follow.
// An error is the last thing that it yields.
func ahead[In, Out any](ctx context.Context, inputs iter.Seq2[In, error], width int, work func(context.Context, In) (Out, error)) iter.Seq2[Out, error] {
	type result struct {
		value Out
		err   error
	}
	return func(yield func(Out, error) bool) {
		var workers sync.WaitGroup
		defer workers.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var queue []chan result
		// drain yields until only so many are left.
		drain := func(left int) bool {
			for ; len(queue) > left; queue = queue[1:] {
				if r := <-queue[0]; !yield(r.value, r.err) || r.err != nil {
					return false
				}
			}
			return true
		}
		for input, err := range inputs {
			done := make(chan result, 1)
			if queue = append(queue, done); err != nil {
				done <- result{err: err}
				break
			}
			workers.Go(func() {
				value, err := work(ctx, input)
				done <- result{value, err}
			})
			if !drain(width - 1) {
				return
			}
		}
		drain(0)
	}
}
