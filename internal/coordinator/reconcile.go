package coordinator

import (
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/runstate"
)

// reconcile makes KV agree with the log, and takes the runs that are not over
// into memory. It returns the sequence to follow the log from.
func (s *shift) reconcile(rebuild bool) (uint64, error) {
	// KV comes first, so that a run in it and not in the log has truly gone.
	entries, err := s.bucket.List(s.ctx, nil)
	if err != nil {
		return 0, err
	}
	log, err := s.hub.Inventory(s.ctx, "")
	if err != nil {
		return 0, err
	}
	removals, err := s.hub.Removals(s.ctx, "")
	if err != nil {
		return 0, err
	}
	s.store = log.Store
	known := make(map[fanout.RunID]fanout.Entry, len(log.Envelopes))
	for id := range log.Envelopes {
		known[id] = fanout.Entry{}
	}
	for _, e := range entries {
		if len(e.Key) == 2 {
			known[fanout.RunID{Channel: e.Key[0], Run: e.Key[1]}] = e
		}
	}
	var restores errgroup.Group
	restores.SetLimit(writers)
	for id, entry := range known {
		stored, _ := board.Open(entry) // one that cannot be read is made again
		if !rebuild && stored.Covers(log, id) && stored.First > removals[id] &&
			(!stored.Status.Active() || stored.Silent && stored.Status != runstate.Paused) {
			continue
		}
		restores.Go(func() error {
			return s.restore(&run{id: id, stored: stored, revision: entry.Revision, removed: log.Last}, removals[id])
		})
	}
	return log.Last, restores.Wait()
}

// restore folds what the log holds of a run after a sequence, and stores or erases its record.
func (s *shift) restore(r *run, after uint64) error {
	fold := board.NewFold(s.store, runstate.NewBrief)
	if err := s.refold(fold, r.id, after); err == nil {
		r.fold, r.heard, r.settling = fold, fold.Heard(), !fold.Run.Status().Active()
		if r.stored != nil && r.stored.Silent && r.stored.Place == fold.Place {
			r.lapsedAt = fold.Seq
		}
	} else if !errors.Is(err, fanout.ErrNoRun) {
		return err
	}
	s.mu.Lock()
	s.runs[r.id], r.next = r, time.Now()
	s.mu.Unlock()
	s.look(r)
	return nil
}
