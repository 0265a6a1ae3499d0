package fanout

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/nats-io/nats.go/jetstream"
)

// followCheck is how often a follower asks whether it missed the last message.
const followCheck = 2 * time.Second

// ErrDisturbed ends a [Hub.Follow] after a reconnect or a change of leader. The
// store may have been replaced, so the caller should read its own place again.
var ErrDisturbed = errors.New("the connection to the store was disturbed")

// Follow calls each with every envelope of every channel whose Seq is above
// after, once and in order, first the stored and then the new. It calls
// caughtUp, if set, whenever each has had all that the store held a moment ago,
// which is about every two seconds. It returns when a callback fails, ctx ends,
// or with ErrDisturbed.
func (h *Hub) Follow(ctx context.Context, after uint64, each func(*Envelope) error, caughtUp func() error) error {
	live, untap, err := h.tap()
	if err != nil {
		return err
	}
	defer untap()
	return source[*Envelope]{hub: h, stream: logStream, live: live, open: openEnvelope,
		seq: func(e *Envelope) uint64 { return e.Link.Seq },
	}.follow(ctx, after, each, caughtUp)
}

// A source is a whole stream, with each message as a T.
type source[T any] struct {
	hub    *Hub
	stream string
	// live has the new messages, but may lack some.
	live <-chan T
	open func(*jetstream.RawStreamMsg) (T, error)
	seq  func(T) uint64
}

// follow is [Hub.Follow] for any stream.
func (s source[T]) follow(ctx context.Context, after uint64, each func(T) error, caughtUp func() error) (err error) {
	h := s.hub
	ctx, cancel := context.WithCancelCause(ctx)
	disturbed, stopped := h.disturbed.next(), make(chan struct{})
	defer func() { cancel(nil); <-stopped }()
	go func() {
		defer close(stopped)
		select {
		case <-disturbed:
			cancel(ErrDisturbed)
		case <-h.ctx.Done():
			cancel(ErrClosed)
		case <-ctx.Done():
		}
	}()

	stored := func(m *jetstream.RawStreamMsg) error {
		opened, err := s.open(m)
		if err != nil {
			return err
		}
		return each(opened)
	}
	check := time.NewTicker(followCheck)
	defer check.Stop()
	for behind := true; err == nil; {
		if behind {
			if after, err = h.scan(ctx, s.stream, ">", after, stored); err == nil && caughtUp != nil {
				err = caughtUp()
			}
			behind = false
			continue
		}
		select {
		case m := <-s.live:
			if behind = s.seq(m) > after+1; s.seq(m) == after+1 {
				after, err = after+1, each(m)
			}
		case <-check.C:
			behind = true
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}

// scan calls each with all that is stored on subject after a sequence, and
// returns the last sequence that it read. It ends however fast others write:
// once it has read a replica to its end, and at least what the leader had.
func (h *Hub) scan(ctx context.Context, stream, subject string, after uint64, each func(*jetstream.RawStreamMsg) error) (uint64, error) {
	var goal *jetstream.RawStreamMsg
	for {
		page, err := persist(ctx, func(ctx context.Context) ([]*jetstream.RawStreamMsg, error) {
			page, err := h.fetchPage(ctx, stream, subject, after)
			if goal == nil && endsReplica(page) {
				goal, err = h.askLeader(ctx, stream, query{LastFor: subject})
			}
			if errors.Is(err, jetstream.ErrStreamNotFound) && stream != logStream { // the monitor makes only the log again
				err = backoff.Permanent(err)
			}
			return page, err
		})
		if err != nil || len(page) == 0 {
			return after, err
		}
		for _, m := range page {
			if err := each(m); err != nil {
				return after, err
			}
			after = m.Sequence
		}
		if goal != nil && after >= goal.Sequence && endsReplica(page) {
			return after, nil
		}
	}
}

func endsReplica(page []*jetstream.RawStreamMsg) bool {
	return len(page) > 0 && lastValue(page[len(page)-1].Header, "Nats-Num-Pending") == "0"
}
