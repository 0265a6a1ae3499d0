package wire

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/munnerz/goautoneg"

	"github.com/scenerelay/scenerelay/internal/session"
)

func setSSEHeaders(h http.Header) {
	h.Set("Content-Type", "text/event-stream")
	h.Set("Cache-Control", "no-cache, no-store, no-transform")
	h.Set("X-Accel-Buffering", "no") // or nginx holds events back
}

// DeferSSE tells an SSE client to come back shortly. EventSource would give up
// for good on any status but 200.
func DeferSSE(w http.ResponseWriter, e session.Ending) {
	setSSEHeaders(w.Header())
	_, _ = w.Write(sse.bye(e)) // the client may have gone
}

func acceptsGzip(r *http.Request) bool {
	// The parser expects media types, so each coding is given as a subtype.
	codings := "x/" + strings.ReplaceAll(strings.ReplaceAll(r.Header.Get("Accept-Encoding"), " ", ""), ",", ",x/")
	for _, coding := range goautoneg.ParseAccept(codings) {
		if strings.EqualFold(coding.SubType, "gzip") {
			return coding.Q > 0
		}
	}
	return false
}

// OpenSSE answers r with an event stream. The handler must end with [Conn.Hold].
func OpenSSE(w http.ResponseWriter, r *http.Request, s *session.Session) *Conn {
	c := &Conn{session: s, format: sse}
	setSSEHeaders(w.Header())
	w.Header().Add("Vary", "Accept-Encoding")
	var preamble []byte
	if acceptsGzip(r) {
		c.format, preamble = sseGzip, gzipHeader
		w.Header().Set("Content-Encoding", "gzip")
	}
	var head bytes.Buffer
	control := http.NewResponseController(w)
	if conn, _, err := control.Hijack(); err == nil {
		// The body runs until the connection closes, so it needs no chunk framing.
		w.Header().Set("Connection", "close")
		head.WriteString("HTTP/1.1 200 OK\r\n")
		_ = w.Header().Write(&head) // a bytes.Buffer does not fail
		head.WriteString("\r\n")
		c.out, c.direct = conn, newDirectSocket(conn)
		c.whenReadable(func() { awaitClose(conn, s) })
	} else {
		c.out, c.hungUp = response{w, control}, make(chan struct{})
		context.AfterFunc(r.Context(), func() { s.End(session.ClientLeft) })
	}
	head.Write(preamble)
	head.Write(c.format.text(fmt.Appendf(nil, "retry: %d\n\n", session.RetryHint())))
	_ = c.write(head.Bytes()) // a failure ends the session
	s.Attach((*peer)(c))
	return c
}

// awaitClose ends s when the client leaves. An SSE client has nothing to say.
func awaitClose(conn net.Conn, s *session.Session) {
	_, _ = conn.Read(make([]byte, 1))
	s.End(session.ClientLeft)
}

// response is the transport of an HTTP/2 stream.
type response struct {
	w http.ResponseWriter
	*http.ResponseController
}

func (r response) Write(p []byte) (int, error) {
	n, err := r.w.Write(p)
	if err == nil {
		err = r.Flush()
	}
	return n, err
}

func (r response) Close() error { return r.SetWriteDeadline(time.Now().Add(-time.Second)) }
