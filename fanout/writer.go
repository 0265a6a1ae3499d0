package fanout

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
)

// writerLinger is how long an idle writer keeps its ledger, which saves a read
// of the channel's head for each of a run's batches.
const writerLinger = 5 * time.Second

// appendsInFlight bounds a hub's appends over all channels. With more, they would
// wait inside NATS, where they cannot grow, until they timed out and were sent again.
const appendsInFlight = 128

// A writer stores one channel's queue. It has one append in flight, and all
// that arrives meanwhile rides the next.
type writer struct {
	hub      *Hub
	channel  string
	subjects string // of all its runs
	wake     chan struct{}
	ledger   *ledger // the writer's own; nil when it must be read

	// Guarded by the queue's mutex.
	waiting  []*Receipt
	bytes    int
	progress time.Time
}

func (w *writer) run() {
	ctx, idle, pauses := w.hub.ctx, time.NewTimer(writerLinger), newPauses()
	defer idle.Stop()
	race := w.hub.contend(w.channel)
	for {
		waiting := w.peek(false)
		if len(waiting) == 0 {
			idle.Reset(writerLinger)
			select {
			case <-w.wake:
				continue
			case <-idle.C:
			case <-ctx.Done():
			}
			if len(w.peek(true)) == 0 {
				return
			}
			continue
		}
		// Requests that are ready are queued first, so that their appends reach NATS
		// together. With relay's yield before an answer, that saves 16 busy channels 6%.
		runtime.Gosched()
		race.yield(ctx)
		w.hub.queue.turns <- struct{}{}
		waiting = w.peek(false)
		err := w.step(ctx, waiting)
		<-w.hub.queue.turns
		switch {
		case err == nil:
			pauses.Reset()
			race.done()
		case errors.Is(err, ErrConflict):
			w.ledger = nil
			w.hub.metrics.conflicts.Inc()
			race.lost()
			_ = sleep(ctx, min(pauses.NextBackOff(), 5*firstPause)) // a longer pause would starve it
		default:
			if ctx.Err() != nil {
				err = ErrClosed
			} else {
				w.hub.log.Error("events were not stored", "channel", w.channel, "error", err)
			}
			for _, r := range waiting {
				r.err = err
			}
			w.ledger = nil
			w.finish(len(waiting))
			race.done()
		}
	}
}

// peek returns the queue. If it is empty and retire is set, w leaves the hub.
func (w *writer) peek(retire bool) []*Receipt {
	q := &w.hub.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if retire && len(w.waiting) == 0 {
		delete(q.writers, w.channel)
	}
	return w.waiting
}

// step stores one envelope from the front of the queue.
func (w *writer) step(ctx context.Context, waiting []*Receipt) (err error) {
	fresh := w.ledger == nil
	if fresh {
		if w.ledger, err = w.hub.readLedger(ctx, w.channel); err != nil {
			return err
		}
	}
	if r := waiting[0]; r.removal != nil {
		if err := w.announce(ctx, r); err != nil {
			return err
		}
		w.finish(1)
		return nil
	}
	lines := lineBuffers.Get().(*[]byte)
	d, err := w.compose(ctx, waiting, (*lines)[:0])
	defer func() { *lines = d.lines; lineBuffers.Put(lines) }()
	switch {
	case err != nil:
	case d.events > 0:
		err = w.commit(ctx, d)
	case !fresh && len(d.fates) > 0:
		// With no append to test the ledger, read it again before dropping anything on its word.
		w.ledger = nil
		return nil
	}
	if err != nil {
		return err
	}
	w.settle(waiting, d)
	if w.ledger.Bytes > w.hub.opts.Retention.ChannelBytes {
		w.hub.janitor.visit(w.channel)
	}
	return nil
}

// lineBuffers holds room for drafts. NATS has its own copy once a publish returns.
var lineBuffers = sync.Pool{New: func() any { return new([]byte) }}

// compose drafts one envelope, in lines, from as many waiting records as can share it.
func (w *writer) compose(ctx context.Context, waiting []*Receipt, lines []byte) (*draft, error) {
	d := w.ledger.newDraft()
	d.lines = slices.Grow(lines, min(waiting[0].size, envelopeBytes))
	var timestamp float64
	defer func() { d.seal(timestamp) }()
	for _, r := range waiting {
		if r.removal != nil {
			break
		}
		for _, rec := range r.records {
			if taken, err := w.ledger.offer(ctx, d, rec); !taken {
				return d, err
			}
			timestamp = rec.Timestamp
		}
	}
	return d, nil
}

// settle credits the waiting receipts with the records that d accounted for.
func (w *writer) settle(waiting []*Receipt, d *draft) {
	fates, finished, repeats := d.fates, 0, 0
	for _, r := range waiting {
		n := min(len(r.records), len(fates))
		for _, f := range fates[:n] {
			switch f {
			case fateRepeat:
				repeats++
				r.stored++
			case fateStored:
				r.stored++
			case fateTooLarge:
				if r.err == nil {
					r.err = fmt.Errorf("%w: it has reached the limit of %s for one run", ErrRunTooLarge,
						humanize.IBytes(uint64(w.hub.opts.Retention.runBytes())))
				}
			}
		}
		if r.records, fates = r.records[n:], fates[n:]; len(r.records) > 0 || r.removal != nil {
			break
		}
		finished++
	}
	w.hub.metrics.duplicates.Add(float64(repeats))
	w.finish(finished)
}
