package fanout

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// followCheck is how often a follower asks whether it missed the last message.
	followCheck = 2 * time.Second
	// liveBuffer is how many live messages wait for a busy reader. Any more are
	// dropped, and it reads them from the store.
	liveBuffer = 256
)

// ErrDisturbed ends a [Hub.Follow] after a reconnect or a change of leader. The
// store may have been replaced, so the caller should read its own place again.
var ErrDisturbed = errors.New("the connection to the store was disturbed")

// Follow calls each with every envelope of every channel whose Seq is above
// after, once and in order, first the stored and then the new. It calls
// caughtUp, if set, whenever each has had all that the store held a moment ago,
// which is about every two seconds. It returns when a callback fails, ctx ends,
// or with ErrDisturbed.
func (h *Hub) Follow(ctx context.Context, after uint64, each func(*Envelope) error, caughtUp func() error) error {
	return h.follow(ctx, logStream, livePrefix+">", after, func(m *jetstream.RawStreamMsg) error {
		e, err := openEnvelope(m)
		if err != nil {
			return err
		}
		return each(e)
	}, caughtUp)
}

// follow reads a whole stream, which republishes its messages on live.
func (h *Hub) follow(ctx context.Context, stream, live string, after uint64, each func(*jetstream.RawStreamMsg) error, caughtUp func() error) error {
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

	messages := make(chan *nats.Msg, liveBuffer)
	sub, err := h.nc.ChanSubscribe(live, messages)
	if err != nil {
		return err
	}
	defer sub.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	check := time.NewTicker(followCheck)
	defer check.Stop()
	for behind := true; err == nil; {
		if behind {
			if after, err = h.scan(ctx, stream, ">", after, each); err == nil && caughtUp != nil {
				err = caughtUp()
			}
			behind = false
			continue
		}
		select {
		case msg := <-messages:
			if m, err := republished(msg); err != nil || m.Sequence != after+1 {
				behind = err == nil && m.Sequence > after
			} else if err := each(m); err != nil {
				return err
			} else {
				after++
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
