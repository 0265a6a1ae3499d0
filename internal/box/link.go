package box

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/scenerelay/scenerelay/protocol"
)

// A storer returns nil once each record is stored, or refused for good.
type storer func(ctx context.Context, records []protocol.Record) (protocol.Ack, error)

// pump forwards the spool until store fails or ctx ends.
func (b *box) pump(ctx context.Context, store storer) error {
	for {
		more, err := b.spool.forward(func(records []protocol.Record) error {
			ack, err := store(ctx, records)
			if err == nil && ack.Count < len(records) {
				b.Logger.Error("the relay refused events, which are dropped", "events", len(records)-ack.Count, "causes", ack.Refused[:min(len(ack.Refused), 3)])
			}
			return err
		})
		if err != nil {
			return err
		}
		if more {
			continue
		}
		b.wake.Ring()
		select {
		case <-b.spool.grown:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// retry calls attempt again and again until ctx ends. The first pauses are short,
// since another relay may be waiting.
func retry(ctx context.Context, attempt func()) {
	pauses := &backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, MaxInterval: time.Second, Multiplier: 2, RandomizationFactor: 0.5}
	for ctx.Err() == nil {
		began := time.Now()
		if attempt(); time.Since(began) > pauses.MaxInterval {
			pauses.Reset()
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
		}
	}
}

// report notes why the link is down, or with nil that it is up, and logs each change.
func (b *box) report(problem error, barred bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case barred && !b.barred:
		b.Logger.Error("the relay does not admit this box; the scenes run on, and their events stay in the spool", "error", problem)
	case problem != nil && b.problem == nil:
		b.Logger.Warn("no connection; spooling events and trying again", "error", problem)
	case problem == nil && b.problem != nil:
		b.Logger.Info("connected")
	}
	b.problem, b.barred = problem, barred
	b.wake.Ring()
}

// currentClaim returns the claim to make, unless the box has had its turn.
func (b *box) currentClaim() (_ protocol.Claim, holds bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.claim, b.lost == ""
}

// hear takes the answer to a claim, or news of it: one of the kinds claimed,
// replaced and released.
func (b *box) hear(kind string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.lost != "":
	case kind == protocol.KindClaimed:
		b.claim.Resume = true
	case kind == protocol.KindReplaced:
		b.lost = kind
		b.Logger.Warn("replaced by a later box: this one finishes its run, and takes no more commands")
	default:
		b.lost = kind
		b.Logger.Info("released by the channel: ending the run, and exiting")
	}
	b.wake.Ring()
}
