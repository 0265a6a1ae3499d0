package coordinator

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/runstate"
)

// writePatience is how long a look waits for the store before it is planned again.
const writePatience = 3 * time.Second

// errYielded means that another coordinator has just written a run that is still going.
var errYielded = errors.New("another coordinator wrote the run")

// look brings KV up to date with one run, or plans to try again.
func (s *shift) look(r *run) {
	r.saving.Lock()
	defer r.saving.Unlock()
	ctx, cancel := context.WithTimeout(s.ctx, writePatience)
	defer cancel()

	s.mu.Lock()
	if r.next.IsZero() || s.runs[r.id] != r {
		s.mu.Unlock()
		return
	}
	var record *board.Record
	removed, exact := r.removed, r.settling
	if r.next, r.looked = (time.Time{}), time.Now(); r.fold != nil {
		record, r.shown = s.record(r), r.status()
	}
	s.mu.Unlock()

	var err error
	if record == nil {
		err = s.erase(ctx, r, removed)
	} else {
		err = s.save(ctx, r, record, exact)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	r.looked = time.Now()
	switch {
	case r.fold != nil && (errors.Is(err, errYielded) || err == nil && !r.next.IsZero()):
		r.next = time.Time{} // its interval counts from the end of this write, ours or another's
		s.touch(r)
	case err != nil:
		s.metrics.writes.WithLabelValues("failed").Inc()
		s.log.Debug("a run's state was not stored; will try again", "channel", r.id.Channel, "run", r.id.Run, "error", err)
		s.plan(r, r.looked.Add(retryPause))
	case r.next.IsZero() && (record == nil || exact):
		delete(s.runs, r.id)
	}
}

func (s *shift) record(r *run) *board.Record {
	record := r.fold.Record()
	if record.Status.Active() {
		record.Silent, record.Patience = r.lapsedAt == record.Seq, s.opts.AbandonAfter.Milliseconds()
	}
	return record
}

// save writes a record unless KV has as good a one. If exact is false, that may
// be an older one that says the same.
func (s *shift) save(ctx context.Context, r *run, record *board.Record, exact bool) error {
	for {
		if !s.improves(r, record, exact) {
			return nil
		}
		value, err := record.Encode()
		if err != nil {
			return err
		}
		revision, err := s.bucket.Update(ctx, key(r.id), value, r.revision)
		if err == nil {
			s.metrics.writes.WithLabelValues("stored").Inc()
			r.stored, r.revision = record, revision
			return nil
		}
		if !errors.Is(err, fanout.ErrConflict) {
			return err
		}
		s.metrics.writes.WithLabelValues("conflict").Inc()
		if err := s.reread(ctx, r); err != nil {
			return err
		}
		if r.stored == nil { // a coordinator that is further on may have erased it
			if last, err := s.hub.RunHead(ctx, r.id.Channel, r.id.Run); last == nil {
				return err
			}
		} else if record.Status.Active() && !record.Silent {
			return errYielded
		}
	}
}

func (s *shift) improves(r *run, record *board.Record, exact bool) bool {
	stored := r.stored
	switch {
	case stored == nil || stored.Store != record.Store:
		return true
	case stored.Seq > record.Seq:
		return false
	case stored.Seq == record.Seq && stored.Silent && !record.Silent && sameSummary(stored.Summary, record.Summary):
		// Whoever gave up on the run had waited for longer than we have.
		return s.board.Held(board.Lull{Channel: r.id.Channel, Status: record.Status, Claim: record.Claim, First: record.First})
	}
	return stored.First != record.First || stored.Silent != record.Silent || exact && stored.Place != record.Place ||
		!sameSummary(stored.Summary, record.Summary)
}

func sameSummary(a, b runstate.Summary) bool { return reflect.DeepEqual(a, b) }

// reread learns what KV holds. A value that cannot be read counts as none, and is overwritten.
func (s *shift) reread(ctx context.Context, r *run) error {
	entry, err := s.bucket.Get(ctx, key(r.id))
	if err == nil {
		r.stored, _ = board.Open(entry)
		r.revision = entry.Revision
	}
	return err
}

// erase deletes the record of a run that was removed at a sequence, but not that
// of a later run with the same id.
func (s *shift) erase(ctx context.Context, r *run, removed uint64) error {
	for {
		entry, err := s.bucket.Get(ctx, key(r.id))
		if err != nil {
			return err
		}
		r.stored, r.revision = nil, entry.Revision
		if stored, _ := board.Open(entry); len(entry.Value) == 0 || stored != nil && stored.Store == s.store && stored.First > removed {
			r.stored = stored
			return nil
		}
		if err := s.bucket.Delete(ctx, key(r.id), entry.Revision); !errors.Is(err, fanout.ErrConflict) {
			if err == nil {
				s.metrics.writes.WithLabelValues("deleted").Inc()
			}
			return err
		}
	}
}

func key(id fanout.RunID) fanout.Key { return fanout.Key{id.Channel, id.Run} }
