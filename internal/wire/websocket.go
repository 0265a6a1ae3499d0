package wire

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/coder/websocket"

	"github.com/scenerelay/scenerelay/internal/session"
	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// controlFrameBytes holds the largest control frame, so that the library
	// hands each over in one write. It sends no other kind.
	controlFrameBytes = 127
	// readBufferBytes is for frame headers; larger reads bypass the buffer.
	readBufferBytes = 64
	// viewerFrameBytes bounds what a viewer may send, which is only commands.
	viewerFrameBytes = 32 << 10
)

// A Socket is a WebSocket. The library does the handshake, reads frames and
// answers control frames; messages are framed by [Conn], to be shared.
type Socket struct {
	Conn
	ws      *websocket.Conn
	message io.Reader // the reader's own
	// spokeEarly is true if the client sent something before the upgrade was done.
	spokeEarly bool
}

// OpenSocket upgrades r, whose origin the caller has checked. If that fails it
// has answered r and released s. Otherwise the caller must read from the socket.
func OpenSocket(w http.ResponseWriter, r *http.Request, s *session.Session) (*Socket, error) {
	socket := &Socket{session: s, format: websocketText}
	var err error
	socket.ws, err = websocket.Accept(&upgrader{w, socket}, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		s.Release()
		return nil, err
	}
	socket.ws.SetReadLimit(-1) // readers set their own, so that the client can be told
	s.Attach((*peer)(&socket.Conn))
	return socket, nil
}

// SendJSON writes v as one frame.
func (s *Socket) SendJSON(v any) error {
	frame, err := protocol.Marshal(v)
	if err != nil {
		return err
	}
	return s.Send("", frame)
}

// Complain answers a frame that could not be acted on.
func (s *Socket) Complain(reason string, err error) {
	_ = s.SendJSON(protocol.Signal{Kind: protocol.KindError, Reason: reason, Error: err.Error()}) // a failure ends the session
}

// Next waits for the client's next message, and drops the rest of the last. It
// fails once the session has ended and the connection is closed.
func (s *Socket) Next() (io.Reader, error) {
	for {
		if s.message != nil {
			_, _ = io.Copy(io.Discard, s.message) // a failure shows again below
		}
		var err error
		// Ending the session closes the connection, which ends the read.
		if _, s.message, err = s.ws.Reader(context.Background()); err != nil {
			_ = s.ws.CloseNow()
			s.session.Release()
			return nil, err
		}
		if s.session.Context().Err() == nil {
			return s.message, nil
		}
	}
}

// Ping returns an error unless the client answers before ctx ends. Someone must be reading.
func (s *Socket) Ping(ctx context.Context) error { return s.ws.Ping(ctx) }

// Listen calls each with every small message from the client, one at a time and
// from a goroutine of its own, until the session ends.
func (s *Socket) Listen(each func(frame []byte)) {
	listen := func() {
		for {
			message, err := s.Next()
			if err != nil {
				return
			}
			frame, err := io.ReadAll(io.LimitReader(message, viewerFrameBytes+1))
			if len(frame) > viewerFrameBytes {
				s.session.End(session.Ending{Reason: "frame_too_large", Message: "a viewer's frame passes the limit of 32 KiB"})
			} else if err == nil {
				each(frame)
			}
		}
	}
	if s.spokeEarly {
		go listen()
	} else {
		s.whenReadable(listen)
	}
}

// An upgrader hands the library a connection that writes through a Conn, so
// that a pong cannot land inside a half-written message.
type upgrader struct {
	http.ResponseWriter
	socket *Socket
}

func (u *upgrader) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(u.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	u.socket.out, u.socket.direct = conn, newDirectSocket(conn)
	guarded := &guardedConn{Conn: conn, owner: &u.socket.Conn}
	if early, _ := buffered.Peek(buffered.Reader.Buffered()); len(early) > 0 {
		guarded.early, u.socket.spokeEarly = bytes.Clone(early), true
	}
	// The server's own buffers, 8 KiB, are let go.
	return guarded, bufio.NewReadWriter(bufio.NewReaderSize(guarded, readBufferBytes), bufio.NewWriterSize(guarded, controlFrameBytes)), nil
}

type guardedConn struct {
	net.Conn
	owner *Conn
	early []byte // what the client sent before the upgrade was done
}

func (g *guardedConn) Read(p []byte) (int, error) {
	if len(g.early) > 0 {
		n := copy(p, g.early)
		g.early = g.early[n:]
		return n, nil
	}
	return g.Conn.Read(p)
}

func (g *guardedConn) Write(p []byte) (int, error) {
	if err := g.owner.write(p); err != nil {
		return 0, errors.Join(net.ErrClosed, err)
	}
	return len(p), nil
}
