package dashboard

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/bell"
	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/quota"
	"github.com/scenerelay/scenerelay/internal/runstate"
)

// A fold keeps one run's state for the tabs that have it open.
type fold struct {
	room   *room
	id     string
	cancel context.CancelFunc
	behind bell.Bell
	users  int // guarded by the room's mutex
	// charged is what the fold's goroutine has taken from the server's meter.
	charged int64

	mu sync.Mutex
	// state is never nil, and ready is false until it has caught up with the log once.
	state *board.Fold
	ready bool
	// problem is why there is nothing to show.
	problem *problem
	// These come from the channel's other runs and from the clock.
	past   *past
	status runstate.Status
	flaky  map[runstate.Key]bool
	// A tab's place in a table holds only within one epoch. The steps' epoch ends
	// when the fold starts over; the scenes' also when status or flaky changes them all.
	stepsEpoch, scenesEpoch int
	shared                  sharedFrames
}

func startFold(r *room, id string) *fold {
	ctx, cancel := context.WithCancel(r.ctx)
	f := &fold{room: r, id: id, cancel: cancel, behind: bell.New()}
	f.startOver(0)
	r.server.tasks.Go(func() {
		defer f.refund()
		for ok := true; ok; ok = await(ctx, time.After(tick)) && await(ctx, f.behind) {
			f.advance(ctx)
		}
	})
	return f
}

func (f *fold) payer() quota.User { return quota.User{Channel: f.room.channel} }

func (f *fold) refund() {
	f.room.server.opened.Give(f.payer(), f.charged)
	f.charged = 0
}

// startOver forgets the run's events.
func (f *fold) startOver(store int64) {
	f.refund()
	f.change(func() {
		f.state, f.ready = board.NewFold(store, runstate.NewRun), false
		f.stepsEpoch++
		f.scenesEpoch++
	})
}

func (f *fold) change(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	f.shared = sharedFrames{}
}

// advance brings the fold up to the log, and wakes the tabs. Only the fold's
// goroutine changes it, so that reads it without the lock.
func (f *fold) advance(ctx context.Context) {
	f.room.mu.Lock()
	past := f.room.past
	f.room.mu.Unlock()
	listed, known := past.Find(f.id)
	// The store was replaced, or the run removed and its id used again.
	if known && (listed.Record.Store != f.state.Store || f.state.First != 0 && listed.Record.First > f.state.First) {
		f.startOver(listed.Record.Store)
	}
	if f.problem != nil && f.problem.Reason == reasonTooLarge && known {
		return // reading it again would only fill the limit again
	}
	before := f.state.Seq
	found, err := f.read(ctx)
	if err != nil {
		return // the room's next refresh tries again
	}
	if found != nil {
		f.startOver(f.state.Store)
	}
	status, flaky := f.state.Run.Status(), map[runstate.Key]bool(nil)
	if known {
		if flaky = past.FlakyScenes(listed); listed.Silent && listed.Record.Seq == f.state.Seq {
			status = listed.Status
		}
	}
	if found == nil && (!known || status != listed.Status) {
		f.room.outdated.Ring()
	}
	if f.ready && past == f.past && f.state.Seq == before && status == f.status {
		return
	}
	f.change(func() {
		if status != f.status && (!status.Active() || !f.status.Active()) || !maps.Equal(flaky, f.flaky) {
			f.scenesEpoch++
		}
		f.ready, f.problem, f.past, f.status, f.flaky = true, found, past, status, flaky
	})
	f.room.update(func() {})
}

// read folds the run's new envelopes. An error is a passing fault; a problem is not.
func (f *fold) read(ctx context.Context) (*problem, error) {
	for e, err := range f.room.server.hub.ReadRun(ctx, f.room.channel, f.id, f.state.Seq) {
		if errors.Is(err, fanout.ErrNoRun) {
			return &problem{Reason: reasonNotFound, Error: "it was deleted, has passed the relay's retention, or has not begun"}, nil
		} else if err != nil {
			return nil, err
		}
		if err := f.room.server.opened.Take(f.payer(), int64(len(e.Lines))); err != nil {
			return &problem{Reason: reasonTooLarge, Error: err.Error() + "; download the run, or reload when fewer are open"}, nil
		}
		f.charged += int64(len(e.Lines))
		f.change(func() {
			first := f.state.First
			if f.state.Add(e); f.state.First != first { // it started over
				f.stepsEpoch++
				f.scenesEpoch++
			}
		})
	}
	return nil, nil
}

// scene returns a scene by its number, or nil. What happened outside all scenes is made into one.
func (f *fold) scene(number int) *runstate.Scene {
	switch run := f.state.Run; {
	case number == outside:
		return &runstate.Scene{Index: outside - 1, Activity: run.Outside}
	case number > 0 && number <= len(run.Scenes):
		return run.Scenes[number-1]
	}
	return nil
}
