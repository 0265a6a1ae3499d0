package coordinator

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/runstate"
)

const (
	// progressInterval is the least time between two writes of a run, but for its final state.
	progressInterval = 2 * time.Second
	// settleTime is how long a run that is over stays in memory, for a swarm or stragglers.
	settleTime = 10 * time.Second
	// writers lets a cluster's round trips overlap.
	writers = 16
)

// A shift is a coordinator's work from one disturbance of the store to the next.
type shift struct {
	*Coordinator
	ctx    context.Context
	bucket fanout.Bucket
	store  int64
	due    chan *run
	// lost is the board's count when the shift began.
	lost uint64

	mu   sync.Mutex
	runs map[fanout.RunID]*run
}

// A run is one that is in memory.
type run struct {
	id fanout.RunID

	// The shift's lock guards these.
	// fold is nil if the run was removed, and removed is then the sequence that said so.
	fold    *board.Fold
	removed uint64
	heard   time.Time
	// lapsedAt is the fold's Seq when the run was found to have gone silent.
	lapsedAt uint64
	// settling asks for an exact last write, after which the run leaves memory.
	settling bool
	// shown is the status at the last look, and looked when that ended.
	shown  runstate.Status
	looked time.Time
	// timer brings the next look, at next; that is zero if none is planned.
	timer *time.Timer
	next  time.Time

	// saving is held for the whole of a look, and guards what KV was last known to hold.
	saving   sync.Mutex
	stored   *board.Record
	revision uint64
}

func newShift(c *Coordinator) *shift {
	return &shift{Coordinator: c, bucket: board.Bucket(c.hub), due: make(chan *run), lost: c.board.Lost(), runs: map[fanout.RunID]*run{}}
}

func (s *shift) work(ctx context.Context, rebuild bool) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.ctx = ctx
	for range writers {
		tasks.Go(func() {
			for {
				select {
				case r := <-s.due:
					s.look(r)
				case <-ctx.Done():
					return
				}
			}
		})
	}
	last, err := s.reconcile(rebuild)
	if err != nil {
		return err
	}
	return s.hub.Follow(ctx, last, s.add, s.review)
}

// add is called for every envelope, so it does no more than fold and set a timer.
func (s *shift) add(e *fanout.Envelope) error {
	s.metrics.envelopes.Inc()
	id := fanout.RunID{Channel: e.Channel, Run: e.Run}
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.Run == "" {
		if id.Run = e.RemovedRun(); id.Run != "" {
			r := s.run(id)
			r.fold, r.removed, r.shown = nil, e.Link.Seq, ""
			s.plan(r, time.Now())
		}
		return nil
	}
	r := s.runs[id]
	if r == nil || r.fold == nil {
		fold := board.NewFold(s.store, runstate.NewBrief)
		if e.Began() != e.Prev {
			s.mu.Unlock()
			err := s.refold(fold, id, e.Began().Seq)
			s.mu.Lock()
			if errors.Is(err, fanout.ErrNoRun) {
				return nil // its removal follows
			} else if err != nil {
				return err
			}
		}
		r = s.run(id)
		r.fold = fold
	}
	r.fold.Add(e)
	r.heard, r.settling = time.Now(), false
	s.touch(r)
	return nil
}

func (s *shift) refold(fold *board.Fold, id fanout.RunID, after uint64) error {
	s.metrics.refolds.Inc()
	return fold.CatchUp(s.ctx, s.hub, id, after)
}

// run returns a run in memory, which it adds if need be.
func (s *shift) run(id fanout.RunID) *run {
	r := s.runs[id]
	if r == nil {
		r = &run{id: id}
		s.runs[id] = r
	}
	return r
}

// touch plans a look at a run that may have changed: at once if it has just come
// to an end, and otherwise when its interval is over.
func (s *shift) touch(r *run) {
	at := r.looked.Add(progressInterval)
	if status := r.status(); !status.Active() && status != r.shown {
		at = r.looked
	}
	s.plan(r, at)
}

func (r *run) status() runstate.Status {
	status := r.fold.Run.Status()
	if status.Active() && r.lapsedAt == r.fold.Seq {
		return runstate.Abandoned
	}
	return status
}

// plan makes sure of a look no later than at.
func (s *shift) plan(r *run, at time.Time) {
	if at.IsZero() {
		at = time.Now()
	}
	if !r.next.IsZero() && !at.Before(r.next) {
		return
	}
	if r.next = at; r.timer != nil {
		r.timer.Reset(time.Until(at))
		return
	}
	r.timer = time.AfterFunc(time.Until(at), func() {
		select {
		case s.due <- r:
		case <-s.ctx.Done():
		}
	})
}

func (r *run) lull() board.Lull {
	return board.Lull{Channel: r.id.Channel, Status: r.fold.Run.Status(), Claim: r.fold.Run.Claim(), First: r.fold.First, Heard: r.heard}
}

// review finds the runs that have gone silent, come back, or settled. It is
// called when the log has no more, so that our own delay never counts as silence.
func (s *shift) review() error {
	if s.following.Store(true); s.board.Lost() != s.lost {
		return fanout.ErrDisturbed
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.metrics.live.Set(float64(len(s.runs)))
	for _, r := range s.runs {
		if r.fold == nil {
			continue
		}
		switch lull, lapsed := r.lull(), r.lapsedAt == r.fold.Seq; {
		case !lapsed && lull.Status.Active():
			if s.board.Lapsed(lull, s.opts.AbandonAfter) {
				r.lapsedAt = r.fold.Seq
				s.touch(r)
			}
		case lull.Status == runstate.Paused: // it stays in memory, as its box may return with no event
			if s.board.Held(lull) {
				r.lapsedAt = 0
				s.touch(r)
			}
		case time.Since(r.heard) > settleTime:
			r.settling = true
			s.touch(r)
		}
	}
	return nil
}
