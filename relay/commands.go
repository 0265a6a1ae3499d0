package relay

import (
	"context"
	"encoding/json/jsontext"
	"net/http"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/internal/session"
	"github.com/scenerelay/scenerelay/internal/wire"
	"github.com/scenerelay/scenerelay/protocol"
)

func (n *Node) commandRoutes() []route {
	const get, post = http.MethodGet, http.MethodPost
	core := NewReceiver(ReceiverOptions{Logger: n.log, OnCommand: func(ctx context.Context, cmd protocol.Command) error {
		return n.send(ctx, auth.From(ctx), cmd).Err()
	}})
	core.outcomes = true
	door := func(parse func([]byte) (protocol.Command, error)) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			core.command(w, r.WithContext(context.WithValue(r.Context(), holdingKey{}, r.URL.Query().Has("holding"))), parse)
		}
	}
	verb := func(typ string) http.HandlerFunc {
		return door(func([]byte) (protocol.Command, error) { return protocol.Command{Type: typ}, nil })
	}
	return []route{
		{post, "/commands", auth.Command, door(protocol.ParseCommandBody), atDefault},
		{post, "/c/{channel}/commands", auth.Command, door(protocol.ParseCommandBody), 0},
		{post, "/c/{channel}/replay", auth.Command, door(protocol.ParseReplayBody), 0},
		{post, "/c/{channel}/stop", auth.Command, verb(protocol.CommandStop), 0},
		{post, "/c/{channel}/pause", auth.Command, verb(protocol.CommandPause), 0},
		{post, "/c/{channel}/resume", auth.Command, verb(protocol.CommandResume), 0},
		{get, "/c/{channel}/box", auth.View, n.showBox, 0},
		{get, "/api/boxes", auth.View, n.listBoxes, 0},
	}
}

// holdingKey carries fanout.Dispatch.Holding through the receiver core.
type holdingKey struct{}

func (n *Node) send(ctx context.Context, a auth.Access, cmd protocol.Command) protocol.Result {
	holding, _ := ctx.Value(holdingKey{}).(bool)
	return n.hub.Send(ctx, fanout.Dispatch{Channel: a.Channel, Command: cmd, From: a.Name, Holding: holding})
}

// commandFrame answers one frame from a viewer's WebSocket.
func (n *Node) commandFrame(s *session.Session, socket *wire.Socket, frame []byte) {
	id, cmd, err := protocol.ParseCommandFrame(frame)
	var result protocol.Result
	if err != nil {
		n.refused.WithLabelValues(classify(errBadRequest).reason).Inc()
		result = protocol.ResultOf(protocol.Refuse(protocol.ReasonInvalid, "%v", err))
	} else if err := s.Require(auth.Command, s.Channel); err != nil {
		n.refused.WithLabelValues(classify(err).reason).Inc()
		result = protocol.ResultOf(protocol.Refuse(protocol.ReasonForbidden, "%v", err))
	} else {
		result = n.send(s.Context(), s.Access, cmd)
	}
	answer, err := protocol.Marshal(struct {
		Kind string         `json:"kind"`
		ID   jsontext.Value `json:"id,omitzero"`
		protocol.Result
	}{protocol.KindResult, id, result})
	if err == nil {
		_ = socket.Send("", answer) // a failure ends the session
	}
}

func (n *Node) showBox(w http.ResponseWriter, r *http.Request) {
	n.answerOwners(w, r, func(ctx context.Context) (any, error) { return n.hub.Owner(ctx, auth.From(ctx).Channel) })
}

func (n *Node) listBoxes(w http.ResponseWriter, r *http.Request) {
	n.answerOwners(w, r, func(ctx context.Context) (any, error) {
		owners, err := n.hub.Owners(ctx, auth.From(ctx).Channels.Matches)
		return protocol.Owners{Boxes: owners}, err
	})
}

func (n *Node) answerOwners(w http.ResponseWriter, r *http.Request, read func(context.Context) (any, error)) {
	ctx, cancel := context.WithTimeout(r.Context(), 2*protocol.CommandTimeout)
	defer cancel()
	var answer any
	err := n.hub.Readable()
	if err == nil {
		answer, err = read(ctx)
	}
	if err != nil {
		refuse(w, r, err)
		return
	}
	writeJSON(w, http.StatusOK, answer)
}
