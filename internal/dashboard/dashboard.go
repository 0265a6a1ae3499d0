// Package dashboard is the relay's own web page, and what feeds its view of a channel.
//
// The page holds no rule for a verdict: it gets the fold's results, as the frames
// in frames.go. All of a relay's tabs on one channel share a room, and all on one
// run share a fold and its encoded frames. A tab has no queue, only its place in
// each table, so one that is slow gets the latest of whatever changed.
package dashboard

import (
	"context"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/quota"
)

// DefaultOpenBytes bounds the events of the runs that are open on one relay. It
// is room for about three million; one channel may take half.
const DefaultOpenBytes = 512 << 20

// A Server feeds tabs. It is safe for concurrent use.
type Server struct {
	hub    *fanout.Hub
	board  *board.Board
	opened *quota.Meter
	tasks  sync.WaitGroup

	mu    sync.Mutex
	rooms map[string]*room
}

// NewServer returns a server that holds runs of up to openBytes in all. It has
// goroutines only while it has tabs.
func NewServer(hub *fanout.Hub, b *board.Board, openBytes int64) *Server {
	describe := func(limit int64) string { return humanize.IBytes(uint64(limit)) + " of runs open in the dashboard" }
	return &Server{hub: hub, board: b, rooms: map[string]*room{},
		opened: quota.NewMeter(quota.Limits{Relay: openBytes, Channel: openBytes / 2}, describe)}
}

// Wait returns once every tab has ended and all that it used is let go.
func (s *Server) Wait() { s.tasks.Wait() }

// enter adds a tab to its channel's room, which it opens if need be.
func (s *Server) enter(channel string, t *Tab) *room {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.rooms[channel]
	if r == nil {
		r = openRoom(s, channel)
		s.rooms[channel] = r
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tabs[t] = true
	return r
}

func (s *Server) leave(r *room, t *Tab) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(r.tabs, t); len(r.tabs) == 0 {
		r.cancel()
		delete(s.rooms, r.channel)
	}
}

// await returns false if ctx ends before c has a value.
func await[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}
