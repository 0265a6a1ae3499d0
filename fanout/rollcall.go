package fanout

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
)

const rollCallPrefix = "scenetest.rollcall."

// Attend answers [Hub.Absent] for a role, such as "coordinator", until leave is called.
func (h *Hub) Attend(role string) (leave func(), _ error) {
	sub, err := h.nc.QueueSubscribe(rollCallPrefix+escape(role), "any", func(m *nats.Msg) {
		_ = m.Respond(nil) // the caller takes silence for "not sure"
	})
	if err != nil {
		return nil, err
	}
	return func() { _ = sub.Unsubscribe() }, nil // it fails only on a closed connection
}

// Absent reports whether it is certain that no process attends to a role.
func (h *Hub) Absent(ctx context.Context, role string) bool {
	ctx, cancel := context.WithTimeout(ctx, firstTimeout)
	defer cancel()
	_, err := h.nc.RequestWithContext(ctx, rollCallPrefix+escape(role), nil)
	return errors.Is(err, nats.ErrNoResponders)
}
