package github

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/scenerelay/scenerelay/internal/bell"
)

// The pauses after a task's first failure, and after many.
const (
	firstRetry = 500 * time.Millisecond
	lastRetry  = 5 * time.Minute
)

// notBefore is the error of a task that knows when it is worth trying again.
type notBefore struct {
	at time.Time
	error
}

func (e *notBefore) Unwrap() error { return e.error }

// errNotYet is the error of a task that waits for something, and is not logged.
var errNotYet = errors.New("not yet")

// An agenda does named tasks one at a time, oldest first, each until it succeeds.
type agenda struct {
	wake bell.Bell

	mu    sync.Mutex
	queue []*task
	tasks map[string]*task
}

type task struct {
	name   string
	at     time.Time
	pauses backoff.ExponentialBackOff
	// again is set if it was added while it was being done.
	again bool
}

func newAgenda() *agenda { return &agenda{wake: bell.New(), tasks: map[string]*task{}} }

// add does not hurry a task that is waiting to be tried again.
func (a *agenda) add(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if t := a.tasks[name]; t != nil {
		t.again = true
		return
	}
	t := &task{name: name, pauses: backoff.ExponentialBackOff{InitialInterval: firstRetry, MaxInterval: lastRetry, Multiplier: 2, RandomizationFactor: 0.2}}
	a.tasks[name], a.queue = t, append(a.queue, t)
	a.wake.Ring()
}

// next returns the first task that is due, or else how long until one is.
func (a *agenda) next() (*task, time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	wait := time.Duration(1<<63 - 1)
	for _, t := range a.queue {
		if wait = min(wait, time.Until(t.at)); wait <= 0 {
			t.again = false
			return t, 0
		}
	}
	return nil, wait
}

func (a *agenda) run(ctx context.Context, log *slog.Logger, do func(ctx context.Context, name string) error) {
	for ctx.Err() == nil {
		t, wait := a.next()
		if t == nil {
			select {
			case <-a.wake:
			case <-time.After(wait):
			case <-ctx.Done():
			}
			continue
		}
		err := do(ctx, t.name)
		if err != nil && ctx.Err() == nil && !errors.Is(err, errNotYet) {
			log.Warn("work for GitHub failed; will try again", "task", t.name, "error", err)
		}
		a.finish(t, err)
	}
}

func (a *agenda) finish(t *task, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if later, ok := errors.AsType[*notBefore](err); ok {
		t.at = later.at
		return
	} else if err != nil {
		t.at = time.Now().Add(t.pauses.NextBackOff())
		return
	}
	a.queue = slices.DeleteFunc(a.queue, func(other *task) bool { return other == t })
	if t.pauses.Reset(); t.again {
		a.queue = append(a.queue, t)
	} else {
		delete(a.tasks, t.name)
	}
}
