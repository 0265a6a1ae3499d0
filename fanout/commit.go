package fanout

import (
	"context"
	"encoding/json/v2"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// JetStream's error codes that the client library does not name.
const (
	codeWriteInFlight    jetstream.ErrorCode = 10164
	codeServerStoreFull  jetstream.ErrorCode = 10023
	codeAccountStoreFull jetstream.ErrorCode = 10002
)

func codeOf(err error) jetstream.ErrorCode {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.ErrorCode
	}
	return 0
}

func isConflict(err error) bool {
	code := codeOf(err)
	return code == jetstream.JSErrCodeStreamWrongLastSequence || code == codeWriteInFlight
}

func isFull(err error) bool {
	code := codeOf(err)
	return code == codeServerStoreFull || code == codeAccountStoreFull
}

// publish sends msg once and returns its sequence when it is stored. The client
// library's own call took 5% of a relay's time with single events, and this takes 3%.
func (h *Hub) publish(ctx context.Context, msg *nats.Msg) (uint64, error) {
	reply, err := h.nc.RequestMsgWithContext(ctx, msg)
	if err != nil {
		return 0, err
	}
	var ack struct {
		Error *jetstream.APIError `json:"error"`
		Seq   uint64              `json:"seq"`
	}
	switch err := json.Unmarshal(reply.Data, &ack); {
	case ack.Error != nil:
		return 0, ack.Error
	case err != nil || ack.Seq == 0:
		return 0, jetstream.ErrInvalidJSAck
	}
	return ack.Seq, nil
}

// commit appends d if the channel still ends where the ledger says, and
// otherwise returns ErrConflict, after which d is not stored and never will be.
func (w *writer) commit(ctx context.Context, d *draft) error {
	h := w.hub
	header, err := json.Marshal(&d.state)
	if err != nil {
		return err
	}
	msg := &nats.Msg{Subject: runSubject(w.channel, d.key), Data: d.lines, Header: expecting(d.state.Prev.Seq)}
	msg.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, w.subjects)
	msg.Header.Set(stateHeader, string(header))
	seq, err := h.appendOnce(msg)
	if err != nil {
		seq, err = w.insist(ctx, d, msg)
	}
	if err == nil || errors.Is(err, ErrConflict) {
		h.status.set(&h.status.full, nil)
	}
	if err != nil {
		return err
	}
	w.ledger.apply(d, seq)
	h.metrics.stored.Add(float64(d.events))
	h.janitor.grew(len(d.lines), h.opts.Retention)
	return nil
}

// insist sends d's message again until its fate is known. At most one copy can
// meet the condition, and d's mark tells whether one did. Even a first refusal
// proves nothing: a leader that does not yet know that it was replaced gets the
// same message as the new one, and may answer first.
func (w *writer) insist(ctx context.Context, d *draft, msg *nats.Msg) (uint64, error) {
	h := w.hub
	var goneSince time.Time
	return persist(ctx, func(ctx context.Context) (uint64, error) {
		attempt, unbind := h.term.bound(ctx)
		seq, err := h.publish(attempt, msg)
		unbind()
		switch {
		case err == nil:
		case isConflict(err):
			return w.resolve(ctx, d, err, &goneSince)
		case errors.Is(err, nats.ErrMaxPayload):
			return 0, backoff.Permanent(errSmallPayload)
		case isFull(err):
			h.status.set(&h.status.full, err)
		}
		return seq, err
	})
}

// resolve finds out whether a conflict was with a copy of d itself. It
// returns that copy's sequence, a permanent ErrConflict, or an error to retry.
func (w *writer) resolve(ctx context.Context, d *draft, conflict error, goneSince *time.Time) (uint64, error) {
	prev := d.state.Prev
	next, err := w.hub.find(ctx, query{Seq: prev.Seq + 1, NextFor: w.subjects})
	switch {
	case err != nil:
		return 0, err
	case next != nil && next.Link.Mark == d.state.Mark && next.Prev == prev:
		return next.Link.Seq, nil
	case next != nil:
		return 0, backoff.Permanent(ErrConflict)
	}
	// Nothing follows yet. Either a write is in flight, or the channel was removed.
	if codeOf(conflict) == codeWriteInFlight || w.hub.barrier(ctx) != nil {
		return 0, conflict
	}
	head, err := w.hub.Head(ctx, w.channel)
	if err != nil || linkOf(head).Seq >= prev.Seq {
		*goneSince = time.Time{}
		return 0, conflict
	}
	if goneSince.IsZero() {
		*goneSince = time.Now()
	}
	// A replaced leader says the same, but not for long.
	if !w.hub.inCluster(w.hub.nc) || time.Since(*goneSince) > peerSilence {
		return 0, backoff.Permanent(ErrConflict)
	}
	return 0, conflict
}
