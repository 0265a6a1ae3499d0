package fanout

import (
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// liveBuffer is how many live messages wait for a busy reader. Any more are
// dropped, and it reads them from the store.
const liveBuffer = 256

// listen calls take, which must not block, with each message that a stream
// republishes on subject, as it is stored.
func (h *Hub) listen(subject string, take func(*jetstream.RawStreamMsg)) (*nats.Subscription, error) {
	return h.nc.Subscribe(subject, func(m *nats.Msg) {
		seq, seqErr := strconv.ParseUint(m.Header.Get(jetstream.SequenceHeader), 10, 64)
		at, timeErr := time.Parse(time.RFC3339Nano, m.Header.Get(jetstream.TimeStampHeaer))
		if errors.Join(seqErr, timeErr) == nil { // or else it is not from the store
			take(&jetstream.RawStreamMsg{Subject: m.Header.Get(jetstream.SubjectHeader), Sequence: seq, Header: m.Header, Data: m.Data, Time: at})
		}
	})
}

// listenToLog is listen for the envelopes on the subjects that end in suffix.
func (h *Hub) listenToLog(suffix string, take func(*Envelope)) (*nats.Subscription, error) {
	return h.listen(livePrefix+suffix, func(m *jetstream.RawStreamMsg) {
		if e, err := openEnvelope(m); err == nil {
			take(e)
		}
	})
}

// A firehose is a hub's subscription to every channel, from its first
// [Hub.Follow] on. Its feeds then need none of their own, so an envelope comes
// over the wire, and is opened, only once.
type firehose struct {
	open      atomic.Bool
	mu        sync.Mutex
	followers []chan *Envelope
}

// tap returns every channel's live envelopes, until untap is called.
func (h *Hub) tap() (_ <-chan *Envelope, untap func(), _ error) {
	hose, live := &h.firehose, make(chan *Envelope, liveBuffer)
	hose.mu.Lock()
	defer hose.mu.Unlock()
	if !hose.open.Load() {
		if _, err := h.listenToLog(">", h.spread); err != nil {
			return nil, nil, err
		}
		hose.open.Store(true)
	}
	hose.followers = append(hose.followers, live)
	return live, func() {
		hose.mu.Lock()
		defer hose.mu.Unlock()
		hose.followers = slices.DeleteFunc(hose.followers, func(c chan *Envelope) bool { return c == live })
	}, nil
}

func (h *Hub) spread(e *Envelope) {
	h.firehose.mu.Lock()
	for _, live := range h.firehose.followers {
		offer(live, e)
	}
	h.firehose.mu.Unlock()
	h.feedsMu.Lock()
	f := h.feeds[e.Channel]
	h.feedsMu.Unlock()
	if f != nil {
		offer(f.live, e)
	}
}
