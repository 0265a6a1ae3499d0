package fanout

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"
)

const (
	// A leader renews its lease every leaseRenewal, and stops work after leaseLife
	// without one. Others take over after leaseLapse. Each goes by its own clock.
	leaseRenewal = 2 * time.Second
	leaseLife    = 7 * time.Second
	leaseLapse   = 9 * time.Second
	leasePoll    = time.Second
)

// Lead runs work in one at a time of the processes that call it with the same
// key, until ctx ends. work must return once its context has ended. Another
// process takes over within a second of an orderly stop, and ten of a crash.
func (b Bucket) Lead(ctx context.Context, key Key, work func(context.Context)) {
	self := []byte(rand.Text())
	var seen uint64
	var seenAt time.Time
	for {
		e, err := b.Get(ctx, key)
		if err != nil {
			return
		}
		if e.Revision != seen {
			seen, seenAt = e.Revision, time.Now()
		}
		if len(e.Value) == 0 || string(e.Value) == string(self) || time.Since(seenAt) > leaseLapse {
			b.hold(ctx, Entry{Key: key, Value: self, Revision: e.Revision}, work)
		}
		if sleep(ctx, leasePoll) != nil {
			return
		}
	}
}

// hold takes a lease, and runs work for as long as it can renew it.
func (b Bucket) hold(ctx context.Context, lease Entry, work func(context.Context)) {
	held, lose := context.WithCancel(ctx)
	defer lose()
	expiry := time.AfterFunc(leaseLife, lose)
	defer expiry.Stop()
	renew := func() error {
		asked := time.Now()
		attempt, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastTimeout) // so that its revision is known
		defer cancel()
		revision, err := b.Update(attempt, lease.Key, lease.Value, lease.Revision)
		if err == nil {
			lease.Revision = revision
			expiry.Reset(leaseLife - time.Since(asked))
		}
		return err
	}
	if renew() != nil {
		return
	}
	var worker sync.WaitGroup
	worker.Go(func() { work(held) })
	for sleep(held, leaseRenewal) == nil && !errors.Is(renew(), ErrConflict) {
	}
	lose()
	worker.Wait()
	if ctx.Err() != nil {
		farewell, cancel := context.WithTimeout(context.WithoutCancel(ctx), firstTimeout)
		defer cancel()
		_ = b.Delete(farewell, lease.Key, lease.Revision) // or else it lapses
	}
}
