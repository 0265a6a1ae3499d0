package fanout

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrNoRun is returned for a run that is not stored.
var ErrNoRun = errors.New("no such run")

// StorePatience is how long a request should wait for the store: long enough for an election.
const StorePatience = 15 * time.Second

// find returns the envelope that q picks, or nil. It tries until ctx ends.
func (h *Hub) find(ctx context.Context, q query) (*Envelope, error) {
	m, err := persist(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) { return h.askLeader(ctx, logStream, q) })
	if err != nil {
		return nil, err
	}
	return openEnvelope(m)
}

// Head returns a channel's last envelope, or nil. It tries until ctx ends.
func (h *Hub) Head(ctx context.Context, channel string) (*Envelope, error) {
	return h.find(ctx, query{LastFor: channelSubjects(channel)})
}

// RunHead returns a run's last envelope, or nil. It tries until ctx ends.
func (h *Hub) RunHead(ctx context.Context, channel, run string) (*Envelope, error) {
	if run == "" || len(run) > maxRunKeyBytes {
		return nil, nil
	}
	return h.find(ctx, query{LastFor: runSubject(channel, run)})
}

// stored returns the channel's envelope at l, or nil if it is gone or never was.
func (h *Hub) stored(ctx context.Context, channel string, l Link) (*Envelope, error) {
	e, err := h.find(ctx, query{Seq: l.Seq, NextFor: channelSubjects(channel)})
	if linkOf(e) != l {
		return nil, err
	}
	return e, err
}

// page returns the next envelopes on subject after a sequence. It tries until ctx ends.
func (h *Hub) page(ctx context.Context, subject string, after uint64) ([]*Envelope, error) {
	messages, err := persist(ctx, func(ctx context.Context) ([]*jetstream.RawStreamMsg, error) {
		return h.fetchPage(ctx, logStream, subject, after)
	})
	page := make([]*Envelope, len(messages))
	for i := 0; i < len(page) && err == nil; i++ {
		page[i], err = openEnvelope(messages[i])
	}
	if err != nil {
		return nil, err
	}
	return page, nil
}

// ReadRun yields a run's envelopes whose Seq is above after, up to the one that
// is its last when the call begins. It yields ErrNoRun for a run that is not
// stored, or is removed meanwhile.
func (h *Hub) ReadRun(ctx context.Context, channel, run string, after uint64) iter.Seq2[*Envelope, error] {
	return func(yield func(*Envelope, error) bool) {
		patient, cancel := context.WithTimeout(ctx, StorePatience)
		last, err := h.RunHead(patient, channel, run)
		cancel()
		if err == nil && last == nil {
			err = ErrNoRun
		}
		for at := after; err == nil && at < last.Link.Seq; {
			var page []*Envelope
			patient, cancel := context.WithTimeout(ctx, StorePatience)
			page, err = h.page(patient, runSubject(channel, run), at)
			cancel()
			if err == nil && (len(page) == 0 || page[0].Link.Seq > last.Link.Seq) {
				err = ErrNoRun
				break
			}
			for _, e := range page {
				if at = e.Link.Seq; at > last.Link.Seq || !yield(e, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}
