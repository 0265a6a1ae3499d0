package fanout

import (
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

// A log with one replica syncs each append by itself, so its disk would cap how
// many channels can be busy. Appends to it therefore go in rounds: those that
// arrive during one make up the next, and a large round is one atomic batch.
// Replicas need none of this, since their Raft log shares its syncs.
const (
	// minBatch is the least round that is worth a batch, which costs as much as about 15 lone appends.
	minBatch = 20
	// maxSharedBytes keeps large envelopes out. A batch writes each one twice.
	maxSharedBytes = 64 << 10
)

// rounds groups a hub's appends over all channels.
type rounds struct {
	// wanted is true while the log has one replica and takes batches.
	wanted atomic.Bool
	// flying is held from when a round leaves until all of its appends are answered.
	flying sync.Mutex

	mu   sync.Mutex
	next *round
}

type round struct {
	msgs []*nats.Msg
	// ready is closed once the round has been sent as a batch, or is found too small for one.
	ready      chan struct{}
	unanswered atomic.Int32
	// A batch has the sequence of its first message, or an error.
	first uint64
	err   error
}

// join adds msg to the next round, and returns its place there.
func (rs *rounds) join(msg *nats.Msg) (*round, int) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.next == nil {
		rs.next = &round{ready: make(chan struct{})}
	}
	rs.next.msgs = append(rs.next.msgs, msg)
	return rs.next, len(rs.next.msgs) - 1
}

// depart waits for the round in flight, and then closes the next to newcomers.
func (rs *rounds) depart() {
	rs.flying.Lock()
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.next.unanswered.Store(int32(len(rs.next.msgs)))
	rs.next = nil
}

// appendOnce is publish for an append, which may share its sync with those of other
// channels. A batch fails whole, so an error may be another channel's.
func (h *Hub) appendOnce(msg *nats.Msg) (uint64, error) {
	rs := &h.rounds
	if !rs.wanted.Load() || len(msg.Data) > maxSharedBytes {
		return h.publish(h.term.brief(), msg)
	}
	r, place := rs.join(msg)
	if place == 0 {
		if rs.depart(); len(r.msgs) >= minBatch {
			r.first, r.err = h.publishBatch(r.msgs)
		}
		close(r.ready)
	}
	<-r.ready
	defer func() {
		if r.unanswered.Add(-1) == 0 {
			rs.flying.Unlock()
		}
	}()
	if len(r.msgs) < minBatch {
		return h.publish(h.term.brief(), msg)
	}
	return r.first + uint64(place), r.err
}

// publishBatch stores all of msgs, next to each other, or none. It returns the first one's sequence.
func (h *Hub) publishBatch(msgs []*nats.Msg) (uint64, error) {
	ack, err := jetstreamext.PublishMsgBatch(h.term.brief(), h.js, msgs, jetstreamext.BatchFlowControl{AckTimeout: firstTimeout})
	if err != nil {
		return 0, err
	}
	h.metrics.shared.Add(float64(len(msgs)))
	return ack.Sequence + 1 - ack.BatchSize, nil
}
