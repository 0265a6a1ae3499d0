package fanout

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"
)

const (
	// A request that a change of leader swallows is never answered, so the first
	// wait is short. It doubles, for a store that is merely slow.
	firstTimeout = 500 * time.Millisecond
	lastTimeout  = 2 * time.Second
	// After more timeouts than an election explains, the store or the link is too
	// slow for a large message, and the wait grows again so that one gets through.
	electionTimeouts = 8
	slowTimeout      = time.Minute

	firstPause = 2 * time.Millisecond
	lastPause  = 200 * time.Millisecond
)

func newPauses() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: firstPause, MaxInterval: lastPause, Multiplier: 2, RandomizationFactor: 0.5}
}

// persist calls try until it succeeds, returns a backoff.Permanent error, or ctx ends.
func persist[T any](ctx context.Context, try func(context.Context) (T, error)) (T, error) {
	timeout, timeouts := firstTimeout, 0
	result, err := backoff.Retry(ctx, func() (T, error) {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		result, err := try(attempt)
		if attempt.Err() != nil {
			limit := lastTimeout
			if timeouts++; timeouts > electionTimeouts {
				limit = slowTimeout
			}
			timeout = min(2*timeout, limit)
		}
		return result, err
	}, backoff.WithBackOff(newPauses()), backoff.WithMaxElapsedTime(0))
	return result, backoff.LastError(err)
}

// sleep waits for d, or returns ctx's error.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
