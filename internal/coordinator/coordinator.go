// Package coordinator keeps every run's state in KV, and so feeds the home
// stream and GitHub.
//
// That state is a cache of the fold over the log. A coordinator keeps no place
// of its own: when it starts, and after an outage, it compares the two and folds
// again what differs. Any number may run; compare-and-set settles who writes.
package coordinator

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/github"
)

// retryPause is the wait after the store has failed a call.
const retryPause = 500 * time.Millisecond

// Options configure a coordinator. The zero value is ready.
type Options struct {
	// AbandonAfter is how long a run may be silent; by default two minutes.
	AbandonAfter time.Duration
	// Rebuild folds every run again at the start, trusting nothing in KV.
	Rebuild bool
	// GitHub, if set, reports to pull requests and takes their commands.
	GitHub *GitHubOptions
}

// GitHubOptions configure the link to GitHub.
type GitHubOptions = github.Options

// A Coordinator follows the log of all channels.
type Coordinator struct {
	opts    Options
	hub     *fanout.Hub
	board   *board.Board
	log     *slog.Logger
	metrics *metrics
	github  *github.Link // nil if that is off
	// following is true while KV is as current as the log allows.
	following atomic.Bool
}

// New returns a coordinator, which does nothing until it is run. The caller runs the board.
func New(hub *fanout.Hub, b *board.Board, log *slog.Logger, registry prometheus.Registerer, o Options) (*Coordinator, error) {
	o.AbandonAfter = cmp.Or(o.AbandonAfter, board.DefaultPatience)
	c := &Coordinator{opts: o, hub: hub, board: b, log: log, metrics: newMetrics(registry)}
	var err error
	if o.GitHub != nil {
		c.github, err = github.New(hub, b, log, registry, *o.GitHub)
	}
	return c, err
}

// ServeWebhook takes a delivery from GitHub. A nil coordinator says that it has gone astray.
func (c *Coordinator) ServeWebhook(w http.ResponseWriter, r *http.Request) {
	switch {
	case c == nil:
		http.Error(w, "this relay runs no coordinator; send webhooks to the --listen address of `coordinator serve`", http.StatusNotFound)
	case c.github == nil:
		http.Error(w, "GitHub is off; start with --github-token-file and --github-secret-file", http.StatusNotFound)
	default:
		c.github.ServeHTTP(w, r)
	}
}

// Run works until ctx ends, through any outage.
func (c *Coordinator) Run(ctx context.Context) {
	leave, err := c.hub.Attend(board.CoordinatorRole)
	if err != nil {
		c.log.Error("the coordinator did not start", "error", err)
		return
	}
	defer leave()
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if c.github != nil {
		tasks.Go(func() { c.github.Run(ctx) })
	}
	for rebuild := c.opts.Rebuild; c.hub.WaitReady(ctx) == nil; {
		err := newShift(c).work(ctx, rebuild)
		if c.following.Swap(false) {
			rebuild = false
		}
		if ctx.Err() != nil || errors.Is(err, fanout.ErrClosed) {
			return
		}
		if errors.Is(err, fanout.ErrDisturbed) {
			continue
		}
		c.log.Warn("the coordinator lost its place in the log; starting over", "error", err)
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return
		}
	}
}

// Ready returns nil if the state in KV is being kept current, or else why not.
func (c *Coordinator) Ready() error {
	if err := c.hub.Ready(); err != nil || c.following.Load() {
		return err
	}
	return errors.New("the coordinator is catching up with the log")
}
