package fanout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	logStream = "SCENETEST"
	// storeFormat is the version of the log's layout and of its envelopes.
	storeFormat = 1
	formatKey   = "scenerelay.format"

	// minPayload is NATS's default, which the largest envelope needs.
	minPayload = 1 << 20

	// complaintGap keeps a cause that flickers from filling the log.
	complaintGap = 3 * time.Second

	probeInterval = time.Second
	probeTimeout  = 2 * time.Second
	// stallLimit is how long an append may go unanswered before the hub calls
	// itself unready. A disk error can wedge a stream that still looks healthy.
	stallLimit = 5 * time.Second
)

// ErrStoreFailing is wrapped by the error for events that are refused because
// the store is full or its disk is failing.
var ErrStoreFailing = errors.New("the store cannot take events")

var errSmallPayload = errors.New("the NATS server's max_payload is too small; it must be at least 1MB")

// status is what a hub knows about the store's health.
type status struct {
	mu    sync.Mutex
	dial  error // the last failure to connect
	probe error // the last probe's result
	disk  error // Options.Health's last result
	full  error // set while the store refuses appends for lack of room

	probed beacon
}

func (s *status) set(field *error, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*field = err
}

// Failing returns an error wrapping [ErrStoreFailing] while the store is known
// to be full or broken, rather than merely out of reach.
func (h *Hub) Failing() error {
	s := &h.status
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := cmp.Or(s.disk, s.full); err != nil {
		return fmt.Errorf("%w: %w", ErrStoreFailing, err)
	}
	return nil
}

// Readable returns nil if the log can be read now, or else why not.
func (h *Hub) Readable() error {
	connected, lastErr := h.nc.IsConnected(), h.nc.LastError()
	h.status.mu.Lock()
	defer h.status.mu.Unlock()
	if connected {
		return h.status.probe
	}
	if cause := cmp.Or(lastErr, h.status.dial); cause != nil {
		return fmt.Errorf("not connected to NATS: %w", cause)
	}
	return errors.New("not connected to NATS")
}

// Ready returns nil if events can be stored and read now, or else why not. It
// costs no round trip.
func (h *Hub) Ready() error {
	if err := cmp.Or(h.Failing(), h.Readable()); err != nil {
		return err
	}
	if stall := h.queue.longestStall(); stall > stallLimit {
		return fmt.Errorf("the store has not confirmed a write for %v", stall.Round(time.Second))
	}
	return nil
}

// WaitReady waits until the log can be read. If ctx ends first it returns why it cannot.
func (h *Hub) WaitReady(ctx context.Context) error {
	for {
		probed := h.status.probed.next()
		err := h.Readable()
		if err == nil {
			return nil
		}
		select {
		case <-probed:
		case <-ctx.Done():
			return err
		case <-h.ctx.Done():
			return ErrClosed
		}
	}
}

// monitor creates the log when it is missing, and keeps the status current.
func (h *Hub) monitor() {
	var known string // the store's identity and leader
	var logged complaint
	var mover mover
	for {
		term, connection, began := h.term.current(), h.connection(), time.Now()
		info, err := h.probe()
		if h.ctx.Err() != nil {
			return
		} else if errors.Is(err, context.Canceled) {
			continue
		} else if err == nil {
			h.vouched.Store(connection)
		}
		h.status.set(&h.status.probe, err)
		if h.opts.Health != nil {
			h.status.set(&h.status.disk, h.opts.Health())
		}
		h.status.probed.fire()
		wait := probeInterval / 5
		if err == nil {
			wait = probeInterval
			h.rounds.wanted.Store(info.Config.AllowAtomicPublish && info.Config.Replicas == 1)
			h.metrics.storeBytes.Set(float64(info.State.Bytes))
			now := info.Created.String() + leaderOf(info)
			if known != "" && known != now {
				h.disturbed.fire()
			}
			known = now
		}
		h.logChange(&logged)
		if h.inCluster(h.nc) && h.nc.IsConnected() && mover.after(began, err) {
			_ = h.nc.ForceReconnect() // it fails only on a closed connection
		}
		select {
		case <-time.After(wait):
		case <-term.Done():
		case <-h.ctx.Done():
			return
		}
	}
}

// A complaint is the problem that was last logged, and when.
type complaint struct {
	problem string
	at      time.Time
}

// logChange logs when the hub stops or starts being ready, and when the cause
// changes: the first that is known is often not the telling one.
func (h *Hub) logChange(last *complaint) {
	switch err := h.Ready(); {
	case err != nil && (last.problem == "" || err.Error() != last.problem && time.Since(last.at) > complaintGap):
		h.log.Warn("the store is unavailable; still trying (check that NATS is running, and its address and credentials)", "error", err)
		*last = complaint{err.Error(), time.Now()}
	case err == nil && last.problem != "":
		h.log.Info("the store is available")
		*last = complaint{}
	}
}

func leaderOf(info *jetstream.StreamInfo) string {
	if info.Cluster == nil {
		return ""
	}
	return info.Cluster.Leader
}

func (h *Hub) probe() (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(h.ctx, probeTimeout)
	defer cancel()
	ctx, unbind := h.term.bound(ctx)
	defer unbind()
	stream, err := h.js.Stream(ctx, logStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		// The answer to a create describes the stream a little differently from later ones.
		if _, err = h.js.CreateStream(ctx, h.logConfig()); err == nil {
			stream, err = h.js.Stream(ctx, logStream)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("JetStream did not open the log: %w", err)
	}
	info := stream.CachedInfo()
	switch format := info.Config.Metadata[formatKey]; {
	case format != strconv.Itoa(storeFormat):
		return nil, fmt.Errorf("the stream %s has format %q, and this release reads format %d", logStream, format, storeFormat)
	case h.nc.MaxPayload() < minPayload:
		return nil, errSmallPayload
	}
	if err := checkLeader(info); err != nil {
		return nil, err
	}
	return info, h.scale(ctx, info.Config)
}

// scale gives an existing stream the number of replicas that was asked for.
func (h *Hub) scale(ctx context.Context, config jetstream.StreamConfig) error {
	if h.opts.Replicas == 0 || config.Replicas == h.opts.Replicas {
		return nil
	}
	config.Replicas = h.opts.Replicas
	if _, err := h.js.UpdateStream(ctx, config); err != nil {
		return fmt.Errorf("give %s %d replicas: %w", config.Name, config.Replicas, err)
	}
	return nil
}

func (h *Hub) replicas() int {
	if h.opts.Replicas == 0 && h.inCluster(h.nc) {
		return 3
	}
	return max(h.opts.Replicas, 1)
}

// logConfig sets no limits: JetStream would enforce them by cutting a quiet
// channel in mid-run. See retention.go.
func (h *Hub) logConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:               logStream,
		Description:        "scenetest events, by channel and run",
		Subjects:           []string{logPrefix + "*.*"},
		Storage:            jetstream.FileStorage,
		Replicas:           h.replicas(),
		AllowDirect:        true,
		AllowAtomicPublish: true,
		RePublish:          &jetstream.RePublish{Source: logPrefix + ">", Destination: livePrefix + ">"},
		Metadata:           map[string]string{formatKey: strconv.Itoa(storeFormat)},
	}
}

// barrier returns once this hub has been in touch with a majority of the
// cluster. A leader that is cut off goes on answering reads for some seconds,
// so a read that finds something missing counts only if it follows a barrier.
func (h *Hub) barrier(ctx context.Context) error {
	if h.nc.IsConnected() && !h.inCluster(h.nc) {
		return nil
	}
	_, err := persist(ctx, func(ctx context.Context) (uint64, error) {
		return h.Bucket("barrier").Put(ctx, Key{"barrier"}, []byte{'1'})
	})
	return err
}
