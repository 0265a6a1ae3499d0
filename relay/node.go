package relay

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/coordinator"
	"github.com/scenerelay/scenerelay/internal/quota"
	"github.com/scenerelay/scenerelay/internal/session"
)

// NodeOptions configure a node. Only Hub is required.
type NodeOptions struct {
	// Hub is the node's log. The caller closes it, after the node.
	Hub *fanout.Hub
	// SecretFile holds the secrets that sign tokens. Without it the node serves
	// only its own machine, and asks for no token.
	SecretFile string
	// AllowOrigins lists the origins, such as "https://app.example.com", whose
	// pages may call the node.
	AllowOrigins []string
	// PublicURL is where browsers reach the node, if a proxy changes the Host header.
	PublicURL string
	Limits    Limits
	// Heartbeat is the time between signs of life on a stream; by default 15 s.
	Heartbeat time.Duration
	// Coordinator, if set, runs a coordinator in this process. Without one
	// somewhere, tiles stand still and nothing is reported to GitHub.
	Coordinator *CoordinatorOptions
	// Logger defaults to slog.Default().
	Logger *slog.Logger
	// Metrics gets the node's metrics, and is served at /metrics.
	Metrics *prometheus.Registry
}

// CoordinatorOptions configure a node's own coordinator. The zero value is ready.
type CoordinatorOptions = coordinator.Options

// GitHubOptions configure a coordinator's link to GitHub.
type GitHubOptions = coordinator.GitHubOptions

// A Node is one relay: an http.Handler with all of the routes in docs/protocol.md.
// It holds no state that matters.
type Node struct {
	opts        NodeOptions
	hub         *fanout.Hub
	log         *slog.Logger
	authority   *auth.Authority // nil without a secret
	origins     origins
	sessions    *session.Registry
	receiver    *Receiver
	router      chi.Router
	board       *board.Board
	coordinator *coordinator.Coordinator // nil if none runs here

	buffered  *quota.Meter
	allowance *allowance
	refused   *prometheus.CounterVec

	// ctx ends the node's own goroutines, and Close waits for them.
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

// NewNode starts a node, which the caller must close.
func NewNode(o NodeOptions) (*Node, error) {
	if o.Hub == nil {
		return nil, errors.New("relay: NodeOptions.Hub is nil")
	}
	o.Limits = o.Limits.withDefaults()
	o.Metrics = cmp.Or(o.Metrics, prometheus.NewRegistry())
	n := &Node{opts: o, hub: o.Hub, log: cmp.Or(o.Logger, slog.Default()), buffered: o.Limits.newBufferMeter(),
		allowance: newAllowance(o.Limits.TokenBytesPerHour)}
	var err error
	if n.origins, err = parseOrigins(o.AllowOrigins, o.PublicURL); err != nil {
		return nil, err
	}
	sessions := session.Options{Limits: o.Limits.connections(), Heartbeat: cmp.Or(o.Heartbeat, session.DefaultHeartbeat), Metrics: o.Metrics}
	if o.SecretFile != "" {
		if n.authority, err = auth.NewAuthority(o.SecretFile, n.hub, n.log); err != nil {
			return nil, err
		}
		sessions.Recheck = n.authority.Recheck
	}
	n.sessions = session.NewRegistry(sessions)
	n.refused = promauto.With(o.Metrics).NewCounterVec(prometheus.CounterOpts{Name: "scenerelay_refusals_total",
		Help: "Requests and frames that were refused in whole or in part."}, []string{"reason"})
	n.receiver = NewReceiver(ReceiverOptions{Sinks: []Sink{SinkFunc(n.append)}, Logger: n.log})
	n.board = board.New(n.hub, n.log)
	if o.Coordinator != nil {
		if n.coordinator, err = coordinator.New(n.hub, n.board, n.log, o.Metrics, *o.Coordinator); err != nil {
			return nil, err
		}
	}

	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.router = n.newRouter()
	n.tasks.Go(func() { n.sessions.Run(n.ctx) })
	n.tasks.Go(func() { n.board.Run(n.ctx) })
	if n.coordinator != nil {
		n.tasks.Go(func() { n.coordinator.Run(n.ctx) })
	}
	if n.authority != nil {
		n.tasks.Go(func() { n.authority.Run(n.ctx) })
	}
	return n, nil
}

// Ready returns nil if the node can store and serve events now, or else why not.
func (n *Node) Ready() error {
	if n.sessions.Draining() {
		return session.Draining
	}
	if err := n.hub.Ready(); err != nil || n.authority == nil {
		return err
	}
	return n.authority.Ready()
}

// Drain turns readiness off and ends every stream, telling each client when to
// reconnect. It takes at most a few seconds. Call it before http.Server.Shutdown,
// which would wait on some streams and ignore the rest.
func (n *Node) Drain() { n.sessions.Drain() }

// Close drains the node and stops it.
func (n *Node) Close() {
	n.Drain()
	n.cancel()
	n.tasks.Wait()
}

func (n *Node) serveReady(w http.ResponseWriter, _ *http.Request) {
	if err := n.Ready(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	serveAlive(w, nil)
}

func serveAlive(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) }
