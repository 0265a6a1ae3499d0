// Package wire writes to viewers over SSE and WebSocket.
//
// Each block is encoded once for each format, and reaches a viewer as one write
// of those shared bytes. On Linux the feed's own goroutine makes that write, without
// blocking, for every plain TCP viewer that keeps up. A viewer has a writing
// goroutine only while it is behind, or on TLS or HTTP/2, and a reading one only
// once it has said something.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/session"
	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// WriteTimeout is how long a client may go without taking one write. A viewer
	// that is dropped for it loses nothing: it resumes from its cursor.
	WriteTimeout = 2 * time.Minute
	// byeTimeout is how long a client gets to take the reason for its ending.
	byeTimeout = time.Second
)

var errEnded = errors.New("the connection has ended")

// A transport is a hijacked socket, or a response that could not be hijacked.
type transport interface {
	Write(p []byte) (int, error)
	SetWriteDeadline(time.Time) error
	// Close interrupts a Write.
	Close() error
}

// A Conn is one client's stream. It owns its session, and releases it when
// either ends. Its methods are safe for concurrent use.
type Conn struct {
	session *session.Session
	format  format
	out     transport
	direct  *directSocket // nil if out can only block
	// hungUp is closed after the last use of out, if a handler waits for that.
	hungUp chan struct{}

	// writing is held for the whole of each message, so that none is split by another.
	writing sync.Mutex
	closed  bool

	viewerMu sync.Mutex
	viewer   *fanout.Viewer
	// owed is what Push left unwritten; if started, Push still holds writing for it.
	owed    []byte
	started bool
}

// Send writes one frame, and waits for the client to take it. On SSE, kind
// names the message; "" gives an unnamed one. The frame must be one line.
func (c *Conn) Send(kind string, frame []byte) error { return c.write(c.format.frame(kind, frame)) }

// Hold must be the handler's last call. It returns at once if the connection
// was taken from the HTTP server, and otherwise when the stream ends.
func (c *Conn) Hold() {
	if c.hungUp != nil {
		<-c.hungUp
	}
}

func (c *Conn) write(p []byte) error {
	c.writing.Lock()
	return c.finish(p)
}

// finish writes p and unlocks writing, which its caller locked.
func (c *Conn) finish(p []byte) error {
	err := errEnded
	if !c.closed {
		_ = c.out.SetWriteDeadline(time.Now().Add(WriteTimeout)) // if it fails, so does the write
		_, err = c.out.Write(p)
		c.closed = err != nil // nothing may follow half a message
	}
	c.writing.Unlock()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.session.End(session.TimedOut)
	} else if err != nil {
		c.session.End(session.ClientLeft)
	}
	return err
}

// start writes what it can of p without blocking, and keeps writing locked if
// any is left. It reports false if another write is under way.
func (c *Conn) start(p []byte) (rest []byte, started bool) {
	if !c.writing.TryLock() {
		return p, false
	}
	if c.direct != nil && !c.closed {
		p = c.direct.try(p)
	}
	if len(p) == 0 {
		c.writing.Unlock()
	}
	return p, true
}

// whenReadable runs read in a goroutine, no later than the client says something
// or the session ends.
func (c *Conn) whenReadable(read func()) {
	if c.direct == nil {
		go read()
	} else {
		c.direct.whenReadable(read)
	}
}

// Play streams a viewer to the client until the session ends, and then closes it.
func (c *Conn) Play(v *fanout.Viewer) {
	c.viewerMu.Lock()
	c.viewer = v
	c.viewerMu.Unlock()
	if c.session.Context().Err() != nil {
		v.Close()
		return
	}
	go c.pump()
}

// pump writes until the viewer has caught up and can be parked.
func (c *Conn) pump() {
	var err error
	if owed := c.owed; owed != nil {
		if c.owed = nil; c.started {
			err = c.finish(owed)
		} else {
			err = c.write(owed)
		}
	}
	next := c.viewer.Next
	if c.direct != nil {
		next = c.viewer.Poll
	}
	for ctx := c.session.Context(); err == nil && ctx.Err() == nil; {
		var b *fanout.Block
		switch b, err = next(ctx); {
		case err != nil:
			c.session.End(session.Ending{Reason: "store_unreadable", Message: err.Error()})
		case b != nil:
			err = c.write(c.format.block(b))
		case c.viewer.Park((*pusher)(c)):
			return
		}
	}
}

// pusher is a Conn as its feed sees it.
type pusher Conn

func (p *pusher) Push(b *fanout.Block) bool {
	c := (*Conn)(p)
	rest, started := c.start(c.format.block(b))
	if len(rest) > 0 {
		c.owed, c.started = rest, started
	}
	return len(rest) == 0
}

func (p *pusher) Unparked() { go (*Conn)(p).pump() }

// peer is a Conn as its session sees it.
type peer Conn

var heartbeats = [...][]byte{
	sse:           []byte(":\n\n"),
	sseGzip:       storedBlocks([]byte(":\n\n")),
	websocketText: websocketText.frame("", []byte(`{"kind":"`+protocol.KindHeartbeat+`"}`)),
}

func (p *peer) Heartbeat() {
	c := (*Conn)(p)
	if rest, started := c.start(heartbeats[c.format]); started && len(rest) > 0 {
		go c.finish(rest) //nolint:errcheck // a failure ends the session
	}
}

func (p *peer) Hangup(e session.Ending) { go (*Conn)(p).hangup(e) }

func (c *Conn) hangup(e session.Ending) {
	interrupt := time.AfterFunc(byeTimeout, func() {
		_ = c.out.Close()
		c.writing.Lock() // a response must not be touched once its handler has returned
		c.closed = true
		c.writing.Unlock()
		c.release()
	})
	if c.direct != nil {
		c.direct.stopWaiting()
	}
	c.viewerMu.Lock()
	viewer := c.viewer
	c.viewerMu.Unlock()
	if viewer != nil {
		viewer.Close()
	}
	c.writing.Lock()
	if !c.closed && e != session.ClientLeft {
		_ = c.out.SetWriteDeadline(time.Now().Add(byeTimeout))
		_, _ = c.out.Write(c.format.bye(e)) // a courtesy
	}
	c.closed = true
	c.writing.Unlock()
	switch {
	case c.format == websocketText && e != session.ClientLeft:
		// Closing with data unread would reset the connection and could destroy the
		// bye. So the reader drains it until the client closes, or time is up.
	case interrupt.Stop():
		if c.hungUp == nil {
			_ = c.out.Close()
		}
		c.release()
	}
}

// release is the last step of a hangup. On a WebSocket it may come twice.
func (c *Conn) release() {
	if c.hungUp != nil {
		close(c.hungUp)
	}
	c.session.Release()
}

// bye returns the last bytes of a stream.
func (f format) bye(e session.Ending) []byte {
	signal := e.Bye()
	frame, _ := protocol.Marshal(signal)
	out := f.frame(signal.Kind, frame)
	if f != websocketText {
		return append(out, f.text(fmt.Appendf(nil, "retry: %d\n\n", signal.Retry))...)
	}
	status := websocket.StatusPolicyViolation
	if e == session.Draining {
		status = websocket.StatusServiceRestart
	}
	out = binary.BigEndian.AppendUint16(appendFrameHeader(out, opClose, 2+len(e.Reason)), uint16(status))
	return append(out, e.Reason...)
}
