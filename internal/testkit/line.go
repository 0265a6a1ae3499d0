package testkit

import (
	"net"
	"strings"
	"sync"
	"testing"
)

// A Line carries TCP connections to a server, and can be cut or frozen.
type Line struct {
	// URL is the server's, by way of the line.
	URL string

	mu     sync.Mutex
	thawed sync.Cond
	frozen bool
	conns  map[net.Conn]bool
}

// NewLine opens a line to a URL that has no path, until the test ends.
func NewLine(t testing.TB, url string) *Line {
	t.Helper()
	scheme, address, _ := strings.Cut(url, "://")
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	l := &Line{URL: scheme + "://" + listener.Addr().String(), conns: map[net.Conn]bool{}}
	l.thawed.L = &l.mu
	t.Cleanup(func() { listener.Close(); l.Cut(); l.Freeze(false) })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", address)
			if err != nil {
				near.Close()
				continue
			}
			l.mu.Lock()
			l.conns[near], l.conns[far] = true, true
			l.mu.Unlock()
			go l.carry(near, far)
			go l.carry(far, near)
		}
	}()
	return l
}

func (l *Line) carry(from, to net.Conn) {
	defer to.Close()
	for buf := make([]byte, 32<<10); ; {
		n, err := from.Read(buf)
		l.mu.Lock()
		for l.frozen {
			l.thawed.Wait()
		}
		l.mu.Unlock()
		if _, writeErr := to.Write(buf[:n]); err != nil || writeErr != nil {
			return
		}
	}
}

// Freeze holds up all bytes, and news of a close, until it is called with false.
func (l *Line) Freeze(frozen bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.frozen = frozen
	l.thawed.Broadcast()
}

// Cut drops every present connection.
func (l *Line) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn := range l.conns {
		conn.Close()
	}
	clear(l.conns)
}
