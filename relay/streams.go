package relay

import (
	"errors"
	"net/http"

	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/internal/quota"
	"github.com/scenerelay/scenerelay/internal/session"
	"github.com/scenerelay/scenerelay/internal/wire"
	"github.com/scenerelay/scenerelay/protocol"
)

// openSession admits a long-lived connection, unless unavailable says why the
// node cannot serve it now.
func (n *Node) openSession(r *http.Request, kind string, unavailable error) (*session.Session, error) {
	if unavailable != nil {
		return nil, unavailable
	}
	return n.sessions.Open(kind, auth.From(r.Context()))
}

// openSocket is openSession and the upgrade. If it returns nil it has answered r.
func (n *Node) openSocket(w http.ResponseWriter, r *http.Request, kind string, unavailable error) (*session.Session, *wire.Socket) {
	s, err := n.openSession(r, kind, unavailable)
	if err != nil {
		refuse(w, r, err)
		return nil, nil
	}
	socket, err := wire.OpenSocket(w, r, s)
	if err != nil {
		return nil, nil
	}
	return s, socket
}

func ending(err error) session.Ending {
	return session.Ending{Reason: classify(err).reason, Message: err.Error()}
}

// refuseStream is refuse for EventSource, which comes back only after a 200.
// A limit is not a passing fault, so it keeps a status that says so.
func refuseStream(w http.ResponseWriter, r *http.Request, err error) {
	if _, limited := errors.AsType[*quota.Exceeded](err); limited {
		count(r, err)
		writeJSON(w, http.StatusTooManyRequests, protocol.Answer{Error: err.Error()})
	} else if classify(err).status == http.StatusServiceUnavailable {
		count(r, err)
		wire.DeferSSE(w, ending(err))
	} else {
		refuse(w, r, err)
	}
}
