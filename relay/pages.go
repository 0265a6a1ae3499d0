package relay

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"time"

	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/internal/dashboard"
)

func (n *Node) pageRoutes() []route {
	tabs := dashboard.NewServer(n.hub, n.board, dashboard.DefaultOpenBytes)
	n.tasks.Go(func() { <-n.ctx.Done(); tabs.Wait() }) // the drain has ended every tab
	const get = http.MethodGet
	return []route{
		{get, "/", public, dashboard.ServePage, 0},
		{get, "/c/{channel}", public, dashboard.ServePage, 0},
		{get, "/c/{channel}/", public, dashboard.ServePage, 0},
		{get, "/assets/*", public, serveAsset, 0},
		{get, "/api/session", public, n.describeSession, 0},
		{http.MethodPost, "/logout", public, logout, 0},
		{get, "/c/{channel}/dashboard", auth.View, func(w http.ResponseWriter, r *http.Request) { n.feedTab(w, r, tabs) }, 0},
	}
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	if !dashboard.ServeAsset(w, r, pathValue(r, "*")) {
		refuse(w, r, fmt.Errorf("%w: the dashboard has no such file", errNoRoute))
	}
}

// A sessionAnswer is what a request's token may do.
type sessionAnswer struct {
	// Secured is false on a relay that asks for no token.
	Secured bool `json:"secured"`
	View    bool `json:"view"`
	Command bool `json:"command"`
	// Reason and Error say why View is false.
	Reason string `json:"reason,omitzero"`
	Error  string `json:"error,omitzero"`
	Name   string `json:"name,omitzero"`
	// Expires and Now are in milliseconds.
	Expires int64  `json:"expires,omitzero"`
	Now     int64  `json:"now"`
	Version string `json:"version"`
}

// describeSession answers 200 also to a stranger: a browser cannot learn why its
// WebSocket was refused, and being signed out is no error for the page.
func (n *Node) describeSession(w http.ResponseWriter, r *http.Request) {
	answer := sessionAnswer{Secured: n.authority != nil, Now: time.Now().UnixMilli(), Version: dashboard.Version()}
	channel := r.URL.Query().Get("channel")
	grant, err := n.grant(r)
	if err == nil {
		answer.Name, answer.Command = grant.Name, grant.Require(auth.Command, channel) == nil
		if !grant.Expires.IsZero() {
			answer.Expires = grant.Expires.UnixMilli()
		}
		err = grant.Require(auth.View, channel)
	}
	if answer.View = err == nil; !answer.View {
		refused := classify(err)
		if refused.status == http.StatusServiceUnavailable {
			refuse(w, r, err)
			return
		}
		answer.Reason, answer.Error = refused.reason, err.Error()
	}
	w.Header().Set("Cache-Control", "no-store")
	writeJSON(w, http.StatusOK, answer)
}

func logout(w http.ResponseWriter, _ *http.Request) {
	http.SetCookie(w, &http.Cookie{Name: cookieName, Path: "/", MaxAge: -1, HttpOnly: true, SameSite: http.SameSiteLaxMode})
	w.WriteHeader(http.StatusNoContent)
}

func (n *Node) feedTab(w http.ResponseWriter, r *http.Request, tabs *dashboard.Server) {
	s, socket := n.openSocket(w, r, "dashboard", n.awaitBoard(r))
	if socket == nil {
		return
	}
	person := cmp.Or(r.URL.Query().Get("person"), rand.Text())
	tab := tabs.Open(s.Context(), s.Channel, person, func(frame []byte) error { return socket.Send("", frame) })
	socket.Listen(func(frame []byte) {
		if err := tab.Ask(frame); err != nil {
			socket.Complain("bad_request", err)
		}
	})
}
