// Package session keeps track of a relay's long-lived connections: it caps
// them, beats their hearts, and ends them with a reason when their token lapses
// or the relay drains.
package session

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/protocol"
)

// Viewers reconnect after a random wait between these, so that the crowd of a
// relay that has gone does not land on the next one all at once.
const (
	minRetry = 100 * time.Millisecond
	maxRetry = 700 * time.Millisecond
)

// RetryHint returns a wait before reconnecting, in milliseconds.
func RetryHint() int { return int((minRetry + rand.N(maxRetry-minRetry)).Milliseconds()) }

// An Ending is why a session ended. The client and the metrics both see Reason.
type Ending struct{ Reason, Message string }

func (e Ending) Error() string { return e.Message }

// Bye is the frame that tells a client of e.
func (e Ending) Bye() protocol.Signal {
	return protocol.Signal{Kind: protocol.KindBye, Reason: e.Reason, Error: e.Message, Retry: RetryHint()}
}

// The endings that any session can have.
var (
	Draining   = Ending{"draining", "the relay is shutting down; reconnect"}
	ClientLeft = Ending{"client_left", "the client closed the connection"}
	TimedOut   = Ending{"timed_out", "the client stopped reading or answering"}
)

// A Peer is the connection behind a session. Its methods must not block.
type Peer interface {
	// Heartbeat is called about every 15 seconds.
	Heartbeat()
	// Hangup is called once, and must lead to [Session.Release].
	Hangup(Ending)
}

// A Session is one long-lived connection's place in a [Registry].
type Session struct {
	auth.Access
	registry *Registry
	kind     string
	// ctx is not the request's, which would pin the request for as long as it lives.
	ctx    context.Context
	cancel context.CancelFunc

	mu       sync.Mutex
	peer     Peer
	ending   *Ending
	released bool
}

// Context ends when the session does.
func (s *Session) Context() context.Context { return s.ctx }

// Attach gives the session its connection.
func (s *Session) Attach(p Peer) {
	s.mu.Lock()
	s.peer = p
	ending := s.ending
	s.mu.Unlock()
	if ending != nil {
		p.Hangup(*ending)
	}
}

// End ends the session, unless it has ended already. It does not block.
func (s *Session) End(e Ending) {
	s.mu.Lock()
	first, peer := s.ending == nil, s.peer
	if first {
		s.ending = &e
	}
	s.mu.Unlock()
	if !first {
		return
	}
	s.cancel()
	s.registry.ended.WithLabelValues(s.kind, e.Reason).Inc()
	if peer != nil {
		peer.Hangup(e)
	}
}

func (s *Session) heartbeat() {
	s.mu.Lock()
	peer, ended := s.peer, s.ending != nil
	s.mu.Unlock()
	if peer != nil && !ended {
		peer.Heartbeat()
	}
}

// Release frees the session's place once its connection is closed. It may be
// called more than once.
func (s *Session) Release() {
	s.End(ClientLeft)
	s.mu.Lock()
	released := s.released
	s.released = true
	s.mu.Unlock()
	if !released {
		s.registry.remove(s)
	}
}
