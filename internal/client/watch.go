package client

import (
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/coder/websocket"

	"github.com/scenerelay/scenerelay/internal/session"
	"github.com/scenerelay/scenerelay/protocol"
)

// A Watch says what to follow, and whom to tell.
type Watch struct {
	Channel string
	// Run and Since are the query parameters of the same names.
	Run, Since string
	// Each gets every frame but heartbeats and byes, parsed and as it came. Its
	// error ends the watch.
	Each func(frame protocol.ViewerFrame, raw []byte) error
	// Lost, if set, is told why the connection was lost, once for each outage.
	Lost func(error)
}

// Watch follows a channel until ctx ends, resuming where it was after any
// outage. It fails if the first connection does, or if the token is refused.
func (c *Client) Watch(ctx context.Context, w Watch) error {
	for connected := false; ; {
		query := url.Values{"run": {w.Run}, "since": {w.Since}}
		conn, err := c.Dial(ctx, ChannelPath(w.Channel, "/ws?"+query.Encode()))
		if err != nil && (!connected || Permanent(err)) {
			return err
		}
		if err == nil {
			connected = true
			lost, err := w.read(ctx, conn)
			_ = conn.CloseNow()
			if err != nil {
				return err
			}
			if c.Turn(); w.Lost != nil && ctx.Err() == nil {
				w.Lost(lost)
			}
		}
		select {
		case <-time.After(time.Duration(session.RetryHint()) * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// read returns why the connection was lost, or the error of Each.
func (w *Watch) read(ctx context.Context, conn *websocket.Conn) (lost, err error) {
	for {
		raw, lost := Read(ctx, conn, silenceLimit)
		if lost != nil {
			return lost, nil
		}
		frame, err := protocol.ParseViewerFrame(raw)
		switch {
		case err != nil:
			return nil, err
		case frame.Kind == protocol.KindHeartbeat:
			continue
		case frame.Kind == protocol.KindBye:
			return errors.New(frame.Error), nil
		case frame.Kind == protocol.KindReset:
			w.Since = ""
		case len(frame.Events) > 0:
			w.Since = frame.Events[len(frame.Events)-1].ID
		}
		if err := w.Each(frame, raw); err != nil {
			return nil, err
		}
	}
}
