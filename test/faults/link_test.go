//go:build unix && (faults || browser)

package faults

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/scenerelay/scenerelay/internal/testkit"
)

// A link is a TCP proxy. While it is cut it passes nothing and closes nothing,
// as a broken network does, and what it held arrives late when it heals.
type link struct {
	listener net.Listener
	gate     sync.RWMutex
	cut      bool
	accepted atomic.Int64
}

// newLink returns a link to an address. With none it hangs up on every caller.
func newLink(t *testing.T, to string) *link { return newLinkAt(t, testkit.SteadyAddress(), to) }

func newLinkAt(t *testing.T, address, to string) *link {
	l := &link{listener: testkit.Must(net.Listen("tcp", address))}
	t.Cleanup(func() { l.set(false); l.listener.Close() })
	go func() {
		for {
			near, err := l.listener.Accept()
			if err != nil {
				return
			}
			l.accepted.Add(1)
			go l.carry(near, to)
		}
	}()
	return l
}

func (l *link) address() string { return l.listener.Addr().String() }

func (l *link) set(cut bool) {
	if cut && !l.cut {
		l.gate.Lock()
	} else if !cut && l.cut {
		l.gate.Unlock()
	}
	l.cut = cut
}

func (l *link) carry(near net.Conn, to string) {
	defer near.Close()
	if to == "" {
		return
	}
	far, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(far, gated{near, l})
		far.Close()
	}()
	_, _ = io.Copy(near, gated{far, l})
}

type gated struct {
	from io.Reader
	link *link
}

func (g gated) Read(p []byte) (int, error) {
	n, err := g.from.Read(p)
	g.link.gate.RLock()
	defer g.link.gate.RUnlock()
	return n, err
}
