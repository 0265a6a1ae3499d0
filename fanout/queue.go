package fanout

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/scenerelay/scenerelay/protocol"
)

// Caps on the events that wait for the store. A real run makes about 3 KB a
// second, so a channel's share covers hours of outage, or four whole bodies.
const (
	channelQueueBytes = 64 << 20
	hubQueueBytes     = 256 << 20
	// recordOverhead is the memory that a queued event takes beside its text.
	recordOverhead = 64
)

// ErrQueueFull is wrapped by the error for events that are refused because too
// many are waiting for the store. The same call may succeed later.
var ErrQueueFull = errors.New("the queue is full")

// ErrRunTooLarge is wrapped by the error for events that are refused because
// their run has reached its share of the store. They will never be stored.
var ErrRunTooLarge = errors.New("the run is too large")

// A Receipt tells what became of the events of one [Hub.Append].
type Receipt struct {
	done     chan struct{}
	queuedAt time.Time
	size     int

	// These belong to the channel's writer until done is closed.
	records []protocol.Record // those not yet accounted for
	removal *removal
	stored  int
	err     error
}

// Done is closed once the outcome is known.
func (r *Receipt) Done() <-chan struct{} { return r.done }

// Wait returns how many of the events are synced to the store, duplicates
// included, and why if that is not all of them. If ctx ends first it returns
// ctx's error, and the hub goes on trying.
func (r *Receipt) Wait(ctx context.Context) (stored int, err error) {
	select {
	case <-r.done:
		return r.stored, r.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// queue holds the events that wait for the store, by channel.
type queue struct {
	mu      sync.Mutex
	writers map[string]*writer
	bytes   int
	closed  bool
	emptied beacon
	turns   chan struct{} // holds a token for each append in flight
}

// Append queues events for a channel and returns at once. A channel's events
// are stored in the order of the calls, and the hub keeps trying through any
// outage until it is closed. The caller must not modify the records afterwards.
//
// It fails, with nothing queued, with ErrQueueFull, ErrStoreFailing or ErrClosed.
func (h *Hub) Append(channel string, records []protocol.Record) (*Receipt, error) {
	if err := errors.Join(protocol.CheckChannel(channel), h.Failing()); err != nil {
		return nil, err
	}
	r := &Receipt{records: records, size: recordOverhead}
	for _, rec := range records {
		r.size += len(rec.Payload) + recordOverhead
	}
	return r, h.enqueue(channel, r)
}

func (h *Hub) enqueue(channel string, r *Receipt) error {
	r.done, r.queuedAt = make(chan struct{}), time.Now()
	q := &h.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	w := q.writers[channel]
	switch {
	case q.closed:
		return ErrClosed
	case q.bytes+r.size > hubQueueBytes:
		return fmt.Errorf("%w: this relay holds its limit of %d MiB of events waiting for the store", ErrQueueFull, hubQueueBytes>>20)
	case w != nil && w.bytes+r.size > channelQueueBytes:
		return fmt.Errorf("%w: this channel has its limit of %d MiB of events waiting for the store", ErrQueueFull, channelQueueBytes>>20)
	case w == nil:
		w = &writer{hub: h, channel: channel, subjects: channelSubjects(channel), wake: make(chan struct{}, 1)}
		q.writers[channel] = w
		h.tasks.Go(w.run)
	}
	if len(w.waiting) == 0 {
		w.progress = r.queuedAt
	}
	w.waiting = append(w.waiting, r)
	w.bytes += r.size
	q.bytes += r.size
	h.metrics.queued.Set(float64(q.bytes))
	nudge(w.wake)
	return nil
}

// finish takes the first n receipts off w's queue and announces their outcomes.
func (w *writer) finish(n int) {
	q, now := &w.hub.queue, time.Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, r := range w.waiting[:n] {
		w.bytes -= r.size
		q.bytes -= r.size
		w.hub.metrics.commitSeconds.Observe(now.Sub(r.queuedAt).Seconds())
		r.records = nil
		close(r.done)
	}
	clear(w.waiting[:n])
	w.waiting, w.progress = w.waiting[n:], now
	w.hub.metrics.queued.Set(float64(q.bytes))
	if q.bytes == 0 {
		q.emptied.fire()
	}
}

// longestStall is the longest that any channel has waited with no progress.
func (q *queue) longestStall() (stall time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, w := range q.writers {
		if len(w.waiting) > 0 {
			stall = max(stall, time.Since(w.progress))
		}
	}
	return stall
}

// drain closes the queue and waits for it to empty.
func (q *queue) drain(ctx context.Context) error {
	for {
		q.mu.Lock()
		q.closed = true
		left, emptied := q.bytes, q.emptied.next()
		q.mu.Unlock()
		if left == 0 {
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("about %d bytes of pending events were not confirmed as stored", left)
		}
		select {
		case <-emptied:
		case <-ctx.Done():
		}
	}
}
