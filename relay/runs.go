package relay

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/internal/wire"
	"github.com/scenerelay/scenerelay/protocol"
)

// exportRun streams a run's events, one a line.
func (n *Node) exportRun(w http.ResponseWriter, r *http.Request) {
	if err := n.hub.Readable(); err != nil {
		refuse(w, r, err)
		return
	}
	control, started := http.NewResponseController(w), false
	for e, err := range n.hub.ReadRun(r.Context(), auth.From(r.Context()).Channel, pathValue(r, "run"), 0) {
		if err != nil && !started {
			refuse(w, r, err)
			return
		}
		if err == nil {
			if !started {
				w.Header().Set("Content-Type", "application/x-ndjson")
				started = true
			}
			_ = control.SetWriteDeadline(time.Now().Add(wire.WriteTimeout)) // a server without deadlines is no error
			_, err = w.Write(e.Lines)
		}
		if err != nil {
			panic(http.ErrAbortHandler) // part of a run must not pass for the whole
		}
	}
}

func (n *Node) deleteRun(w http.ResponseWriter, r *http.Request) {
	// A client that leaves must not stop the removal halfway.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), fanout.StorePatience)
	defer cancel()
	access, run := auth.From(ctx), pathValue(r, "run")
	if err := n.hub.DeleteRun(ctx, access.Channel, run); err != nil {
		refuse(w, r, fmt.Errorf("the run was not deleted: %w", err))
		return
	}
	n.log.Info("run deleted", "channel", access.Channel, "run", run, "by", access.Name)
	writeJSON(w, http.StatusOK, protocol.Answer{OK: true})
}
