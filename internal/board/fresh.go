package board

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/runstate"
)

const (
	// keptFolds bounds the brief folds that a board keeps to carry on from.
	keptFolds = 4096
	// foldsAtOnce bounds one list's reads from the log, and reportsAtOnce the
	// full folds in memory.
	foldsAtOnce   = 8
	reportsAtOnce = 4
)

type sharedFold struct {
	mu sync.Mutex
	*Fold
}

// History returns a channel's runs with every event that is confirmed by now.
// It reads from the log whatever the coordinator has yet to store.
func (b *Board) History(ctx context.Context, channel string) (*History, error) {
	return b.history(ctx, channel, "", nil)
}

// history takes one run's record as given, if that is not nil.
func (b *Board) history(ctx context.Context, channel, givenID string, given *Record) (*History, error) {
	log, mirror, err := b.survey(ctx, channel)
	if err != nil {
		return nil, err
	}
	runs := make([]Run, 0, len(log.Envelopes)+1)
	var mu sync.Mutex
	add := func(id fanout.RunID, r *Record) {
		run := newRun(id.Run, r, b.silent(channel, r, mirror[id.Run]))
		mu.Lock()
		defer mu.Unlock()
		runs = append(runs, run)
	}
	if given != nil {
		id := fanout.RunID{Channel: channel, Run: givenID}
		delete(log.Envelopes, id)
		add(id, given)
	}
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(foldsAtOnce)
	for id := range log.Envelopes {
		if r := mirror[id.Run]; r.Covers(log, id) {
			add(id, r)
			continue
		}
		reads.Go(func() error {
			r, err := b.catchUp(ctx, id, log.Store)
			if err == nil {
				add(id, r)
			} else if !errors.Is(err, fanout.ErrNoRun) {
				return err
			}
			return nil
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	return newHistory(runs), nil
}

// survey returns what the log holds of a channel, and the records that may still be of use.
func (b *Board) survey(ctx context.Context, channel string) (log fanout.Inventory, mirror map[string]*Record, err error) {
	ctx, cancel := context.WithTimeout(ctx, fanout.StorePatience)
	defer cancel()
	if err = b.Await(ctx); err == nil {
		log, err = b.hub.Inventory(ctx, channel)
	}
	if err != nil {
		return log, nil, err
	}
	mirror = b.records(channel, log)
	// With no coordinator a record outlives its run, and could pass for a later one of the same id.
	if log.HasRemovals && b.Stale(ctx) {
		var removals map[fanout.RunID]uint64
		removals, err = b.hub.Removals(ctx, channel)
		maps.DeleteFunc(mirror, func(run string, r *Record) bool { return r.First < removals[fanout.RunID{Channel: channel, Run: run}] })
	}
	return log, mirror, err
}

// records copies a channel's mirror, and forgets the folds of runs that have gone.
func (b *Board) records(channel string, log fanout.Inventory) map[string]*Record {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range b.folds.Keys() {
		if id.Channel == channel && log.Envelopes[id] == 0 {
			b.folds.Remove(id)
		}
	}
	if c := b.channels[channel]; c != nil {
		return maps.Clone(c.records)
	}
	return nil
}

// silent applies the coordinator's rule here, in case none is up. stored may be nil.
func (b *Board) silent(channel string, r, stored *Record) bool {
	if !r.Status.Active() {
		return false
	}
	lull, patience := Lull{channel, r.Status, r.Claim, r.First, r.Heard()}, DefaultPatience
	if stored != nil {
		if stored.Silent && stored.Seq == r.Seq {
			return !b.Held(lull)
		}
		patience = cmp.Or(time.Duration(stored.Patience)*time.Millisecond, patience)
	}
	return b.Lapsed(lull, patience)
}

func (b *Board) catchUp(ctx context.Context, id fanout.RunID, store int64) (*Record, error) {
	b.mu.Lock()
	f, known := b.folds.Get(id)
	if !known {
		f = new(sharedFold)
		b.folds.Add(id, f)
	}
	b.mu.Unlock()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.Fold == nil || f.Store != store {
		f.Fold = NewFold(store, runstate.NewBrief)
	}
	if err := f.CatchUp(ctx, b.hub, id, 0); err != nil {
		return nil, err
	}
	return f.Record(), nil
}

// Report folds a whole run from the log. It returns fanout.ErrNoRun if that is not stored.
func (b *Board) Report(ctx context.Context, id fanout.RunID) (*Report, error) {
	if err := b.hub.Readable(); err != nil {
		return nil, err
	}
	select {
	case b.reports <- struct{}{}:
		defer func() { <-b.reports }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	f, err := foldInFull(ctx, b.hub, id)
	if err != nil {
		return nil, err
	}
	h, err := b.history(ctx, id.Channel, id.Run, f.Record())
	if err != nil {
		return nil, err
	}
	run, _ := h.Find(id.Run) // it was given
	return newReport(run, f.Run, h.FlakyScenes(run)), nil
}
