package session

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/internal/quota"
)

const (
	// DefaultHeartbeat is well inside the 30 to 60 s after which proxies drop a quiet stream.
	DefaultHeartbeat = 15 * time.Second
	// recheckInterval is the longest that a stream outlives its token.
	recheckInterval = 250 * time.Millisecond
)

// Options configure a registry.
type Options struct {
	Limits    quota.Limits
	Heartbeat time.Duration
	// Recheck returns why a token no longer holds. It is not asked about auth.Local.
	Recheck func(*auth.Grant) error
	Metrics prometheus.Registerer
}

// A Registry holds a relay's sessions. It is safe for concurrent use.
type Registry struct {
	opts  Options
	meter *quota.Meter
	open  *prometheus.GaugeVec
	ended *prometheus.CounterVec
	live  sync.WaitGroup

	mu       sync.Mutex
	draining bool
	holders  map[string]*holder // by token ID
}

// A holder is the sessions of one token.
type holder struct {
	grant    *auth.Grant
	sessions map[*Session]struct{}
}

// NewRegistry returns a registry, whose Run the caller must call.
func NewRegistry(o Options) *Registry {
	auto := promauto.With(o.Metrics)
	return &Registry{
		opts: o, holders: map[string]*holder{},
		meter: quota.NewMeter(o.Limits, func(limit int64) string { return fmt.Sprintf("%d live connections", limit) }),
		open: auto.NewGaugeVec(prometheus.GaugeOpts{Name: "scenerelay_connections",
			Help: "Open viewer, uplink and dashboard connections."}, []string{"kind"}),
		ended: auto.NewCounterVec(prometheus.CounterOpts{Name: "scenerelay_disconnects_total",
			Help: "Connections that have ended."}, []string{"kind", "reason"}),
	}
}

// Open admits a connection of a kind that metrics name, such as "sse". It fails
// with [Draining] or a [*quota.Exceeded]. The session must be released.
func (r *Registry) Open(kind string, a auth.Access) (*Session, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.draining {
		return nil, Draining
	}
	if err := r.meter.Take(quota.User{Channel: a.Channel, Token: a.ID}, 1); err != nil {
		return nil, err
	}
	h := r.holders[a.ID]
	if h == nil {
		h = &holder{a.Grant, map[*Session]struct{}{}}
		r.holders[a.ID] = h
	}
	a.Grant = h.grant // one copy serves all
	s := &Session{Access: a, registry: r, kind: kind}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	h.sessions[s] = struct{}{}
	r.live.Add(1)
	r.open.WithLabelValues(kind).Inc()
	return s, nil
}

func (r *Registry) remove(s *Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.holders[s.ID]
	if delete(h.sessions, s); len(h.sessions) == 0 {
		delete(r.holders, s.ID)
	}
	r.meter.Give(quota.User{Channel: s.Channel, Token: s.ID}, 1)
	r.open.WithLabelValues(s.kind).Dec()
	r.live.Done()
}

// matching returns the sessions whose token is wanted.
func (r *Registry) matching(wanted func(*auth.Grant) bool) (sessions []*Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, h := range r.holders {
		if wanted(h.grant) {
			sessions = slices.AppendSeq(sessions, maps.Keys(h.sessions))
		}
	}
	return sessions
}

func all(*auth.Grant) bool { return true }

// Run sends heartbeats, and ends the sessions of lapsed tokens, until ctx ends.
func (r *Registry) Run(ctx context.Context) {
	beat := time.NewTicker(r.opts.Heartbeat)
	defer beat.Stop()
	var recheck <-chan time.Time
	if r.opts.Recheck != nil {
		recheck = time.Tick(recheckInterval)
	}
	for {
		select {
		case <-beat.C:
			for _, s := range r.matching(all) {
				s.heartbeat()
			}
		case <-recheck:
			for _, s := range r.matching(func(g *auth.Grant) bool { return r.opts.Recheck(g) != nil }) {
				if err := r.opts.Recheck(s.Grant); err != nil {
					s.End(lapsed(err))
				}
			}
		case <-ctx.Done():
			return
		}
	}
}

func lapsed(err error) Ending {
	if errors.Is(err, auth.ErrExpired) {
		return Ending{"token_expired", err.Error()}
	}
	return Ending{"token_revoked", err.Error()}
}

// Draining reports whether Drain has been called.
func (r *Registry) Draining() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.draining
}

// Drain refuses new sessions, ends the others, and waits for their release,
// which each connection bounds to a few seconds.
func (r *Registry) Drain() {
	r.mu.Lock()
	r.draining = true
	r.mu.Unlock()
	for _, s := range r.matching(all) {
		s.End(Draining)
	}
	r.live.Wait()
}
