package fanout

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// electionSubject is where NATS announces a stream's new leader.
	electionSubject = "$JS.EVENT.ADVISORY.STREAM.LEADER_ELECTED.*"
	// peerSilence is three missed heartbeats, and just short of the time at which
	// a leader's peers start to elect another.
	peerSilence = 3 * time.Second
	// A hub that has had no use of its NATS node for moveAfter tries the next one,
	// and again every moveEvery. The node may be cut off from the others, which
	// its clients cannot tell from an election.
	moveAfter = 2 * time.Second
	moveEvery = 4 * time.Second
)

var (
	errCutOff    = errors.New("the log's leader has lost touch with the other NATS nodes")
	errUnvouched = errors.New("this NATS node has not yet shown that it is in touch with the others")
)

// A term lasts until the next reconnect or election, or the end of its hub. A
// request that was sent before one of those may never be answered, so it is not waited for.
type term struct {
	hub context.Context

	mu  sync.Mutex
	ctx context.Context
	end context.CancelFunc
	// shared is the context that brief gives out until renewAt.
	shared  context.Context
	renewAt time.Time
}

func (t *term) current() context.Context {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.begin()
}

func (t *term) begin() context.Context {
	if t.ctx == nil {
		t.ctx, t.end = context.WithCancel(t.hub)
		t.renewAt = time.Time{}
	}
	return t.ctx
}

// brief returns a context that ends with the term, or after about firstTimeout.
// Requests that begin together share one, so that an append needs no timer.
func (t *term) brief() context.Context {
	const sharedFor = firstTimeout / 10
	t.mu.Lock()
	defer t.mu.Unlock()
	if term := t.begin(); time.Until(t.renewAt) <= 0 {
		shared, cancel := context.WithCancel(term)
		time.AfterFunc(firstTimeout+sharedFor, cancel)
		t.shared, t.renewAt = shared, time.Now().Add(sharedFor)
	}
	return t.shared
}

func (t *term) advance() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx != nil {
		t.end()
		t.ctx = nil
	}
}

// bound returns a context that also ends with the term, for a request that is safe to repeat.
func (t *term) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(t.current(), cancel)
	return ctx, func() { stop(); cancel() }
}

// checkLeader returns why the node that gave info cannot store anything.
func checkLeader(info *jetstream.StreamInfo) error {
	if info.Config.Replicas <= 1 {
		return nil
	}
	if leaderOf(info) == "" {
		return errors.New("the log has no leader")
	}
	inTouch := 1
	for _, peer := range info.Cluster.Replicas {
		if !peer.Offline && peer.Active < peerSilence && (peer.Active > 0 || peer.Current) {
			inTouch++
		}
	}
	if 2*inTouch <= len(info.Cluster.Replicas)+1 {
		return errCutOff
	}
	return nil
}

// connection numbers the hub's connections, from 1.
func (h *Hub) connection() uint64 { return h.nc.Stats().Reconnects + 1 }

// checkVouched keeps reads from going back in time. A hub may reconnect to a
// leader that was cut off and replaced, and does not know it yet.
func (h *Hub) checkVouched() error {
	if h.inCluster(h.nc) && h.vouched.Load() != h.connection() {
		return errUnvouched
	}
	return nil
}

// A mover decides when a hub gives up on its NATS node.
type mover struct{ due time.Time }

// after takes the outcome of a probe that began at the given time.
func (m *mover) after(began time.Time, err error) (move bool) {
	switch {
	case err == nil:
		m.due = time.Time{}
		return false
	case m.due.IsZero():
		m.due = began.Add(moveAfter)
	}
	if errors.Is(err, errCutOff) { // that is known, and need not be waited out
		m.due = time.Time{}
	}
	if move = time.Now().After(m.due); move {
		m.due = time.Now().Add(moveEvery)
	}
	return move
}
