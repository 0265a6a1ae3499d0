package relay

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"net/http"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/internal/quota"
	"github.com/scenerelay/scenerelay/internal/session"
	"github.com/scenerelay/scenerelay/protocol"
)

var (
	errBadRequest = errors.New("bad request")
	errBadEvents  = errors.New("some events are invalid")
	errTooLarge   = errors.New("too large")
	errNoRoute    = errors.New("no such route")
	errBadMethod  = errors.New("this route does not take that method")
)

// A refusal is how an error shows: its HTTP status, and its reason in metrics and frames.
type refusal struct {
	status int
	reason string
	// known is false for an error that is merely taken for a passing fault.
	known bool
}

var refusals = []struct {
	err    error
	status int
	reason string
}{
	{errBadRequest, http.StatusBadRequest, "bad_request"},
	{auth.ErrNotOurs, http.StatusBadRequest, "bad_request"},
	{auth.ErrNoToken, http.StatusUnauthorized, "no_token"},
	{auth.ErrBadToken, http.StatusUnauthorized, "bad_token"},
	{auth.ErrExpired, http.StatusUnauthorized, "token_expired"},
	{auth.ErrRevoked, http.StatusUnauthorized, "token_revoked"},
	{auth.ErrForbidden, http.StatusForbidden, "forbidden"},
	{errNoRoute, http.StatusNotFound, "not_found"},
	{fanout.ErrNoRun, http.StatusNotFound, "not_found"},
	{errBadMethod, http.StatusMethodNotAllowed, "bad_request"},
	{errTooLarge, http.StatusRequestEntityTooLarge, "body_too_large"},
	{protocol.ErrEventTooLarge, http.StatusRequestEntityTooLarge, "event_too_large"},
	{fanout.ErrRunTooLarge, http.StatusRequestEntityTooLarge, "run_too_large"},
	{errBadEvents, http.StatusUnprocessableEntity, "invalid_event"},
	{errOverAllowance, http.StatusTooManyRequests, "token_allowance"},
	{fanout.ErrQueueFull, http.StatusServiceUnavailable, "queue_full"},
	{fanout.ErrStoreFailing, http.StatusServiceUnavailable, "store_failing"},
	{fanout.ErrClosed, http.StatusServiceUnavailable, "draining"},
	{session.Draining, http.StatusServiceUnavailable, "draining"},
}

func classify(err error) refusal {
	for _, kind := range refusals {
		if errors.Is(err, kind.err) {
			return refusal{kind.status, kind.reason, true}
		}
	}
	if exceeded, ok := errors.AsType[*quota.Exceeded](err); ok {
		return refusal{http.StatusServiceUnavailable, exceeded.Holder + "_limit", true}
	}
	return refusal{http.StatusServiceUnavailable, "unavailable", false}
}

// A visit is what a node knows about one request. A lone receiver has none.
type visit struct {
	node *Node
	// token is the one in the path, and foreign is true for an allowed page of another origin.
	token   string
	foreign bool
	// tab pays for the body, until a sink takes it over.
	tab *quota.Tab
}

type visitKey struct{}

func visitOf(ctx context.Context) *visit {
	v, _ := ctx.Value(visitKey{}).(*visit)
	return v
}

func tabOf(r *http.Request) *quota.Tab {
	if v := visitOf(r.Context()); v != nil {
		return v.tab
	}
	return nil
}

// count classifies the reason that r is refused, and counts it if r came to a node.
func count(r *http.Request, err error) refusal {
	refused := classify(err)
	if v := visitOf(r.Context()); v != nil {
		v.node.refused.WithLabelValues(refused.reason).Inc()
	}
	return refused
}

// refuse answers r with err and its status.
func refuse(w http.ResponseWriter, r *http.Request, err error) {
	status := count(r, err).status
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, status, protocol.Answer{Error: err.Error()})
}

// answerUnreadable answers 200 for a body that makes no sense, as the receiver
// contract asks, but gives a limit its own status.
func answerUnreadable(w http.ResponseWriter, r *http.Request, err error) {
	if classify(err).known {
		refuse(w, r, err)
		return
	}
	count(r, errBadRequest)
	writeJSON(w, http.StatusOK, protocol.Answer{Error: err.Error()})
}

var jsonType = []string{"application/json"}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header()["Content-Type"] = jsonType
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, v, jsontext.AllowInvalidUTF8(true)) // the client may have gone
}
