package relay

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/session"
	"github.com/scenerelay/scenerelay/internal/wire"
)

// joinPatience is how long a new viewer waits for the store before it is told to retry.
const joinPatience = 3 * time.Second

// watch opens a session and its viewer. The viewer has its place before the
// client hears anything, so whatever the client then causes, it sees.
func (n *Node) watch(kind string, r *http.Request) (*session.Session, *fanout.Viewer, error) {
	s, err := n.openSession(r, kind, n.hub.Readable())
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), joinPatience)
	defer cancel()
	// A reconnecting EventSource keeps its first URL, so the header must win.
	query := r.URL.Query()
	from := fanout.From{Since: cmp.Or(r.Header.Get("Last-Event-ID"), query.Get("since")), Run: strings.Clone(query.Get("run"))}
	viewer, err := n.hub.Watch(ctx, s.Channel, from)
	if err != nil {
		err = fmt.Errorf("the store did not answer: %w", err)
		s.End(ending(err))
		s.Release()
		return nil, nil, err
	}
	return s, viewer, nil
}

func (n *Node) viewSSE(w http.ResponseWriter, r *http.Request) {
	s, viewer, err := n.watch("sse", r)
	if err != nil {
		refuseStream(w, r, err)
		return
	}
	conn := wire.OpenSSE(w, r, s)
	conn.Play(viewer)
	conn.Hold()
}

func (n *Node) viewSocket(w http.ResponseWriter, r *http.Request) {
	s, viewer, err := n.watch("websocket", r)
	if err != nil {
		refuse(w, r, err)
		return
	}
	socket, err := wire.OpenSocket(w, r, s)
	if err != nil {
		viewer.Close()
		return
	}
	socket.Play(viewer)
	socket.Listen(func(frame []byte) { n.commandFrame(s, socket, frame) })
}
