// Package pause is the wait between the turns of a loop that ends with a context.
package pause

import (
	"context"
	"time"
)

// For waits for that long, and returns false if ctx ends first.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
