// Package fanout is all that crosses NATS: the log of every channel's events,
// the feeds that share it among viewers, and the subjects that carry commands.
//
// A [Hub] is one process's handle on it. Hubs hold nothing that matters, so any
// number of them may serve the same channels, and each sees the same events in
// the same order with the same cursors.
package fanout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
)

// ErrClosed is returned by calls that a hub's Close has overtaken.
var ErrClosed = errors.New("the relay is shutting down")

// Options configure a hub. The zero value reaches a NATS server on this machine.
type Options struct {
	// URL lists NATS servers, separated by commas.
	URL string
	// NATS adds connection options, such as credentials or an in-process server.
	NATS []nats.Option
	// Replicas is the number of copies of all that is stored. By default a new
	// store has three in a cluster and one otherwise, and an old one is left alone.
	Replicas int
	// Retention bounds the log. A hub enforces it only while [Hub.Retain] runs.
	Retention Retention
	// Health, if set, reports faults that the NATS server's clients cannot see,
	// such as a failing disk. It is called about once a second.
	Health func() error
	// Logger defaults to slog.Default(). Metrics, if set, gets the hub's metrics.
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// A Hub appends to the log and reads it. All of its methods are safe for concurrent use.
type Hub struct {
	opts    Options
	log     *slog.Logger
	metrics *metrics
	nc      *nats.Conn
	js      jetstream.JetStream

	// ctx ends the hub's goroutines, and Close waits for them.
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	status status
	// disturbed fires when live messages may have been missed, or the store replaced.
	disturbed beacon
	term      term
	clustered atomic.Bool   // once true, it stays so
	vouched   atomic.Uint64 // the last connection on which a probe succeeded
	cache     *blockCache
	janitor   janitor
	pleas     pleas
	queue     queue
	rounds    rounds
	firehose  firehose

	feedsMu sync.Mutex
	feeds   map[string]*feed
}

// Open starts a hub. It does not wait for NATS: the hub connects, and creates
// its store, whenever it can, and reconnects for as long as it is open.
// [Hub.Ready] says how that is going.
func Open(o Options) (*Hub, error) {
	o.Retention = o.Retention.withDefaults()
	h := &Hub{opts: o, log: cmp.Or(o.Logger, slog.Default()), metrics: newMetrics(o.Metrics),
		cache: newBlockCache(), feeds: map[string]*feed{}}
	h.queue.writers, h.queue.turns = map[string]*writer{}, make(chan struct{}, appendsInFlight)
	h.janitor.wake = make(chan struct{}, 1)
	h.status.probe = errors.New("the store has not answered yet")
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.term.hub = h.ctx
	var err error
	if h.nc, err = nats.Connect(o.URL, append(h.connectOptions(), o.NATS...)...); err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	if h.js, err = jetstream.New(h.nc); err == nil {
		_, err = h.nc.Subscribe(electionSubject, func(*nats.Msg) { h.term.advance() })
	}
	if err == nil {
		_, err = h.nc.Subscribe(pleaSubject, h.pleas.hear)
	}
	if err != nil {
		h.nc.Close()
		return nil, err
	}
	h.tasks.Go(h.monitor)
	h.tasks.Go(func() { h.cache.expire(h.ctx) })
	return h, nil
}

func (h *Hub) connectOptions() []nats.Option {
	return []nats.Option{
		nats.Name("scenerelay"),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(200 * time.Millisecond),
		// A buffered request would be delivered after its sender had given up on it.
		nats.ReconnectBufSize(-1),
		// Leave a frozen server in about three seconds; the default is six minutes.
		nats.PingInterval(time.Second),
		nats.MaxPingsOutstanding(2),
		// The dialler's timeout then covers the name of a host that has gone.
		nats.SkipHostLookup(),
		// Each read of a page makes such a queue, and the default one takes 512 KiB.
		nats.SyncQueueLen(pageMessages + 1),
		nats.ConnectHandler(h.connected),
		nats.ReconnectHandler(h.connected),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) { h.status.set(&h.status.dial, err) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if !errors.Is(err, nats.ErrSlowConsumer) { // readers find such gaps, and fill them
				h.log.Warn("NATS reported an error", "error", err)
			}
		}),
	}
}

func (h *Hub) connected(nc *nats.Conn) {
	h.inCluster(nc)
	h.term.advance()
	h.disturbed.fire()
}

// inCluster remembers its answer, because a connection that is down names no cluster.
func (h *Hub) inCluster(nc *nats.Conn) bool {
	if nc.ConnectedClusterName() != "" {
		h.clustered.Store(true)
	}
	return h.clustered.Load()
}

// Close refuses new events, waits until ctx ends for the queued ones to be
// stored, and stops the hub. The error says how much was not confirmed.
func (h *Hub) Close(ctx context.Context) error {
	err := h.queue.drain(ctx)
	h.feedsMu.Lock() // no feed starts after this
	h.cancel()
	h.feedsMu.Unlock()
	h.tasks.Wait()
	h.nc.Close()
	return err
}
