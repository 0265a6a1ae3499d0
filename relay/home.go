package relay

import (
	"encoding/json/jsontext"
	"errors"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/munnerz/goautoneg"

	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/session"
	"github.com/scenerelay/scenerelay/internal/wire"
	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// homePause gathers a busy home's changes into one write. A quiet one sends at once.
	homePause = 50 * time.Millisecond
	// staleCheck is how often a home stream asks whether a coordinator is up.
	staleCheck = 5 * time.Second
	// homeFrameBytes keeps frames below the 32 KiB that many clients read by default.
	homeFrameBytes = 30 << 10
)

// A tilesFrame carries tiles on the home stream.
type tilesFrame struct {
	Kind    string           `json:"kind"`
	Tiles   []jsontext.Value `json:"tiles"`
	Removed []string         `json:"removed,omitempty"`
	// Synced marks the frame that completes the tiles which a stream begins with.
	Synced bool `json:"synced,omitzero"`
	// Stale is true while no coordinator is up.
	Stale bool `json:"stale,omitzero"`
}

const kindTiles = "tiles"

func wantsLive(r *http.Request) bool {
	const live = "text/event-stream"
	return r.Header.Get("Upgrade") != "" || goautoneg.Negotiate(r.Header.Get("Accept"), []string{"application/json", live}) == live
}

func (n *Node) homeStream(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") != "" {
		n.homeSocket(w, r)
		return
	}
	s, err := n.openSession(r, "home_sse", n.awaitBoard(r))
	if err != nil {
		refuseStream(w, r, err)
		return
	}
	conn := wire.OpenSSE(w, r, s)
	n.playHome(s, conn, func(events []jsontext.Value) error {
		for _, event := range events {
			if err := conn.Send("", event); err != nil {
				return err
			}
		}
		return nil
	})
	conn.Hold()
}

func (n *Node) homeSocket(w http.ResponseWriter, r *http.Request) {
	s, socket := n.openSocket(w, r, "home_websocket", n.awaitBoard(r))
	if socket == nil {
		return
	}
	socket.Listen(func([]byte) { socket.Complain("bad_request", errors.New("the home stream takes no frames")) })
	n.playHome(s, &socket.Conn, func(events []jsontext.Value) error {
		frame := protocol.ViewerFrame{Kind: protocol.KindEvents}
		for _, event := range events {
			frame.Events = append(frame.Events, protocol.Delivery{Payload: event})
		}
		return socket.SendJSON(frame)
	})
}

// playHome sends tiles and progress until the session ends.
func (n *Node) playHome(s *session.Session, conn *wire.Conn, sendProgress func([]jsontext.Value) error) {
	ctx, reader := s.Context(), n.board.Read(s.Channels.Matches)
	defer reader.Close()
	check := time.NewTicker(staleCheck)
	defer check.Stop()
	frame := tilesFrame{Synced: true, Stale: n.board.Stale(ctx)}
	for due := true; ; frame.Synced = false {
		if news := reader.Next(); due || len(news.Tiles)+len(news.Removed) > 0 {
			if sendTiles(conn, news, frame) != nil {
				return
			}
			for events := range framefuls(news.Progress) {
				if sendProgress(events) != nil {
					return
				}
			}
			time.Sleep(homePause)
		}
		select {
		case <-reader.Changed:
			due = false
		case <-check.C:
			stale := n.board.Stale(ctx)
			due, frame.Stale = stale != frame.Stale, stale
		case <-ctx.Done():
			return
		}
	}
}

// sendTiles sends at least one frame. They take their flags from last.
func sendTiles(conn *wire.Conn, news board.News, last tilesFrame) error {
	frames := []tilesFrame{}
	for tiles := range framefuls(news.Tiles) {
		frames = append(frames, tilesFrame{Tiles: tiles})
	}
	for names := range slices.Chunk(news.Removed, homeFrameBytes/(2*protocol.MaxChannelBytes)) {
		frames = append(frames, tilesFrame{Removed: names})
	}
	if len(frames) == 0 {
		frames = append(frames, tilesFrame{})
	}
	for i, frame := range frames {
		frame.Kind, frame.Stale, frame.Synced = kindTiles, last.Stale, last.Synced && i == len(frames)-1
		data, err := protocol.Marshal(frame)
		if err == nil {
			err = conn.Send(kindTiles, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// framefuls splits values into runs that each fit a frame.
func framefuls(values []jsontext.Value) iter.Seq[[]jsontext.Value] {
	const punctuation = 24
	return func(yield func([]jsontext.Value) bool) {
		for len(values) > 0 {
			count, size := 1, len(values[0])
			for ; count < len(values) && size+len(values[count]) < homeFrameBytes; count++ {
				size += len(values[count]) + punctuation
			}
			if !yield(values[:count]) {
				return
			}
			values = values[count:]
		}
	}
}
