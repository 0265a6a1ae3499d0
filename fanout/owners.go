package fanout

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// presenceInterval is how often a watcher probes each holder, and
	// presencePatience how long a holder has to answer.
	presenceInterval = 2 * time.Second
	presencePatience = 2 * time.Second
	// probesAtOnce bounds the goroutines and requests of one round.
	probesAtOnce = 1024
)

// present reports whether the holder of a claim answers.
func (h *Hub) present(ctx context.Context, channel string, r claimRecord) bool {
	if r.Holder == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, presencePatience)
	defer cancel()
	began := time.Now()
	_, err := persist(ctx, func(ctx context.Context) (reply, error) {
		answer, err := h.ask(ctx, channel, r, request{})
		if errors.Is(err, nats.ErrNoResponders) && time.Since(began) > ownerGrace {
			err = backoff.Permanent(err)
		}
		return answer, err
	})
	return err == nil
}

// probeAll returns the owners of some channels, in order of channel.
func (h *Hub) probeAll(ctx context.Context, records map[string]claimRecord) []protocol.Owner {
	owners := make([]protocol.Owner, len(records))
	var probes errgroup.Group
	probes.SetLimit(probesAtOnce)
	for i, channel := range slices.Sorted(maps.Keys(records)) {
		probes.Go(func() error {
			owners[i] = records[channel].owner(channel, h.present(ctx, channel, records[channel]))
			return nil
		})
	}
	_ = probes.Wait() // none fails
	return owners
}

func (r claimRecord) owner(channel string, connected bool) protocol.Owner {
	return protocol.Owner{Channel: channel, Claim: r.Claim, Box: r.Box, Since: r.Since, Connected: connected, Released: r.Released}
}

// Owner returns the box that last claimed a channel; its Claim is "" if there is
// none. It asks the box's relay whether it is connected, which takes up to two
// seconds if that relay has died.
func (h *Hub) Owner(ctx context.Context, channel string) (protocol.Owner, error) {
	r, err := h.readClaim(ctx, channel)
	if err != nil {
		return protocol.Owner{}, err
	}
	owner := r.owner(channel, h.present(ctx, channel, r))
	return owner, ctx.Err()
}

// Owners is [Hub.Owner] for each wanted channel that has events or a box, in order
// of channel. A nil wanted wants all.
func (h *Hub) Owners(ctx context.Context, wanted func(channel string) bool) ([]protocol.Owner, error) {
	entries, err := h.claims().List(ctx, nil)
	if err != nil {
		return nil, err
	}
	log, err := h.Inventory(ctx, "")
	if err != nil {
		return nil, err
	}
	records := map[string]claimRecord{}
	for id := range log.Envelopes {
		if wanted == nil || wanted(id.Channel) {
			records[id.Channel] = claimRecord{}
		}
	}
	for _, e := range entries {
		if channel := e.Key[0]; wanted == nil || wanted(channel) {
			if records[channel], err = openClaim(e); err != nil {
				return nil, err
			}
		}
	}
	owners := h.probeAll(ctx, records)
	return owners, ctx.Err()
}

// WatchOwners calls each with every channel's owner and then with every change,
// until ctx ends or the hub closes. An owner with no Claim has been forgotten.
// Connected turns false within about five seconds of a relay's death, and stays
// as it was while this hub cannot reach the store. It calls caughtUp, if set,
// whenever each has seen everything. Calls are never concurrent.
func (h *Hub) WatchOwners(ctx context.Context, each func(protocol.Owner), caughtUp func()) {
	ctx, cancel := context.WithCancel(ctx)
	w := &ownerWatch{hub: h, each: each, records: map[string]claimRecord{}, told: map[string]protocol.Owner{},
		absent: map[string]absence{}}
	var prober sync.WaitGroup
	defer prober.Wait()
	defer cancel()
	loaded := false
	h.claims().Watch(ctx, func(e Entry) { w.change(e, loaded) }, func() {
		if !loaded { // what was stored before the watch began may be stale
			loaded = true
			w.probe(ctx)
			prober.Go(func() {
				for sleep(ctx, presenceInterval) == nil {
					w.probe(ctx)
				}
			})
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		if caughtUp != nil && len(w.told) == len(w.records) {
			caughtUp()
		}
	})
}

type ownerWatch struct {
	hub *Hub

	mu      sync.Mutex
	each    func(protocol.Owner)
	records map[string]claimRecord
	told    map[string]protocol.Owner
	absent  map[string]absence
}

// An absence is the first and last time that a holder did not answer.
type absence struct{ first, last time.Time }

// due spaces the probes of a holder that has crashed, whose claim stays for
// weeks, by a tenth of the time that it has been gone.
func (a absence) due(now time.Time) bool { return now.Sub(a.last) >= a.last.Sub(a.first)/10 }

func (w *ownerWatch) change(e Entry, tell bool) {
	channel := e.Key[0]
	r, err := openClaim(e)
	if err != nil {
		w.hub.log.Warn("a claim was skipped", "error", err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.absent, channel)
	told, known := w.told[channel]
	if tell && (known || r.Claim != "") {
		sameHolder := known && r.Holder == w.records[channel].Holder
		w.tell(r.owner(channel, r.Holder != "" && (!sameHolder || told.Connected)))
	}
	if w.records[channel] = r; r.Claim == "" {
		delete(w.records, channel)
		delete(w.told, channel)
	}
}

// probe finds out which holders are alive, and tells of any owner that is not yet told of.
func (w *ownerWatch) probe(ctx context.Context) {
	asked := map[string]claimRecord{}
	w.mu.Lock()
	for channel, r := range w.records {
		if _, known := w.told[channel]; !known || r.Holder != "" && w.absent[channel].due(time.Now()) {
			asked[channel] = r
		}
	}
	w.mu.Unlock()
	disturbed := w.hub.disturbed.next()
	owners := w.hub.probeAll(ctx, asked)
	sure := ctx.Err() == nil && w.hub.Readable() == nil
	select {
	case <-disturbed:
		sure = false
	default:
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, o := range owners {
		if r, ok := w.records[o.Channel]; ok && r.Holder == asked[o.Channel].Holder && (sure || o.Connected || r.Holder == "") {
			w.tell(r.owner(o.Channel, o.Connected))
			if now := time.Now(); o.Connected || r.Holder == "" {
				delete(w.absent, o.Channel)
			} else {
				w.absent[o.Channel] = absence{cmp.Or(w.absent[o.Channel].first, now), now}
			}
		}
	}
}

func (w *ownerWatch) tell(o protocol.Owner) {
	if !reflect.DeepEqual(o, w.told[o.Channel]) {
		w.told[o.Channel] = o
		w.each(o)
	}
}
