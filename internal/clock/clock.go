// Package clock waits for time to pass, for as long as the caller is still there.
package clock

import (
	"context"
	"time"
)

// Sleep waits for a duration. If ctx ends first, it gives the cause.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
