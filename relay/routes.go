package relay

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/scenerelay/scenerelay/internal/auth"
)

// public is the scope of a route that needs no token.
const public auth.Scope = ""

// A route is one entry of the node's interface. None is served without a rule.
type route struct {
	method, pattern string
	// scope is what the token must allow: on the pattern's channel if it has one,
	// on the channel "default" if atDefault is set, and otherwise on any.
	scope   auth.Scope
	handler http.HandlerFunc
	options routeOptions
}

type routeOptions byte

const (
	atDefault routeOptions = 1 << iota
	// eventStream marks a route that EventSource calls, which must never get a 503.
	eventStream
	// anyHost marks a probe that says nothing private, whatever name it is reached by.
	anyHost
)

func (n *Node) routes() []route {
	const get, post, del = http.MethodGet, http.MethodPost, http.MethodDelete
	return slices.Concat([]route{
		{get, "/healthz", public, serveAlive, anyHost},
		{get, "/readyz", public, n.serveReady, anyHost},
		{get, "/metrics", public, promhttp.HandlerFor(n.opts.Metrics, promhttp.HandlerOpts{}).ServeHTTP, 0},
		{get, "/login", public, n.login, 0},
		{post, "/api/revocations", auth.Admin, n.revoke, 0},

		{post, "/events", auth.Publish, n.postEvents, atDefault},
		{get, "/events", auth.View, n.viewSSE, atDefault | eventStream},

		{post, "/c/{channel}/events", auth.Publish, n.postEvents, 0},
		{get, "/c/{channel}/uplink", auth.Publish, n.uplink, 0},
		{get, "/c/{channel}/events", auth.View, n.viewSSE, eventStream},
		{get, "/c/{channel}/ws", auth.View, n.viewSocket, 0},
		{get, "/c/{channel}/runs/{run}/events.jsonl", auth.View, n.exportRun, 0},
		{del, "/c/{channel}/runs/{run}", auth.Admin, n.deleteRun, 0},
	}, n.commandRoutes(), n.readRoutes(), n.pageRoutes())
}

func (n *Node) newRouter() chi.Router {
	router := chi.NewRouter()
	for _, rt := range n.routes() {
		router.Method(rt.method, rt.pattern, n.guard(rt))
		if rt.options&anyHost != 0 && rt.method == http.MethodGet { // some load balancers probe with HEAD
			router.Head(rt.pattern, n.guard(rt))
		}
	}
	lost := func(cause error) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			refuse(w, r, fmt.Errorf("%w; events are posted to /c/CHANNEL/events, with the name percent-encoded ('/' is %%2F, '#' is %%23)", cause))
		}
	}
	router.NotFound(lost(errNoRoute))
	router.MethodNotAllowed(lost(errBadMethod))
	return router
}
