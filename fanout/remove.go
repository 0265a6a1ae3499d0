package fanout

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scenerelay/scenerelay/protocol"
)

const (
	reasonDeleted = "deleted"
	// erasePatience bounds the overwriting of a run, which takes NATS a rewrite of
	// a whole file for each envelope. It must stay below purgeGrace.
	erasePatience = 5 * time.Second
)

// A removal is a queued request to announce that a run is going.
type removal struct {
	run, reason string
	// upTo is the run's last envelope at the announcement, or zero if it has none.
	upTo Link
}

// DeleteRun removes a run from the store and from every hub's memory, and tells
// the channel's viewers. It returns ErrNoRun if the run is not stored. Events
// that arrive for it afterwards are stored as a new run.
func (h *Hub) DeleteRun(ctx context.Context, channel, run string) error {
	return h.removeRun(ctx, channel, run, reasonDeleted)
}

// removeRun first appends a fact, which carries the chain on if the run holds
// the channel's head, and then purges.
func (h *Hub) removeRun(ctx context.Context, channel, run, reason string) error {
	if h.Failing() != nil {
		// The fact needs room. The run's last envelope stays, as it may be the head.
		last, err := h.RunHead(ctx, channel, run)
		if last != nil && last.Link.Seq > 1 {
			err = h.purge(ctx, runSubject(channel, run), last.Link.Seq-1)
		}
		if err != nil {
			return err
		}
	}
	r := &Receipt{removal: &removal{run: run, reason: reason}, size: recordOverhead}
	if err := h.enqueue(channel, r); err != nil {
		return err
	}
	if _, err := r.Wait(ctx); err != nil {
		return err
	}
	if r.removal.upTo.Seq == 0 {
		return ErrNoRun
	}
	h.metrics.removed.WithLabelValues(reason).Inc()
	if reason == reasonDeleted {
		h.erase(ctx, channel, run, r.removal.upTo.Seq)
	}
	return h.purge(ctx, runSubject(channel, run), r.removal.upTo.Seq)
}

// announce appends the fact for r's removal, unless another hub just did.
func (w *writer) announce(ctx context.Context, r *Receipt) error {
	last, err := w.hub.RunHead(ctx, w.channel, r.removal.run)
	if r.removal.upTo = linkOf(last); last == nil || last.Link == w.ledger.Removed {
		return err
	}
	d := w.ledger.newDraft()
	d.state.Removed = last.Link
	d.state.Bytes = max(d.state.Bytes-last.state.Run.Bytes, 0)
	if d.state.Latest == last.Began() {
		d.state.Latest = w.ledger.head
	}
	now := protocol.Header{Timestamp: float64(time.Now().UnixMilli())}
	d.addFact(protocol.Removed{Header: now, Run: r.removal.run, Reason: r.removal.reason})
	return w.commit(ctx, d)
}

// erase overwrites as much of a run as it has time for. A purge only forgets
// messages, and leaves their bytes in the files until those are compacted.
func (h *Hub) erase(ctx context.Context, channel, run string, upTo uint64) {
	ctx, cancel := context.WithTimeout(ctx, erasePatience)
	defer cancel()
	stream, err := h.js.Stream(ctx, logStream)
	if err != nil {
		return
	}
	for e, err := range h.ReadRun(ctx, channel, run, 0) {
		if err != nil || e.Link.Seq > upTo || stream.SecureDeleteMsg(ctx, e.Link.Seq) != nil {
			h.log.Info("the rest of a deleted run is purged without being overwritten", "channel", channel, "run", run)
			return
		}
	}
}

// purge removes a subject's messages up to and including a sequence.
func (h *Hub) purge(ctx context.Context, subject string, upTo uint64) error {
	_, err := persist(ctx, func(ctx context.Context) (struct{}, error) {
		stream, err := h.js.Stream(ctx, logStream)
		if err == nil {
			err = stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(upTo+1))
		}
		return struct{}{}, err
	})
	return err
}
