package dashboard

import (
	"context"
	"sync"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/bell"
	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/runstate"
	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// tick is the least time between two updates of one thing. What happens
	// meanwhile shares the next, which keeps a flood of events cheap.
	tick = 100 * time.Millisecond
	// A room reads its runs every refreshInterval even if nothing says that they
	// changed: no coordinator may be up, and silence has no event.
	refreshInterval = 5 * time.Second
	retryInterval   = time.Second
	// listedRuns is how many runs the picker gets unasked, and historyRuns how
	// far back a scene's history goes.
	listedRuns  = 30
	historyRuns = 12
	// keptNotices is how far a stalled tab may fall behind before it misses some.
	keptNotices = 32
)

// A room is all of a relay's tabs on one channel.
type room struct {
	server   *Server
	channel  string
	ctx      context.Context
	cancel   context.CancelFunc
	presence *fanout.Presence
	outdated bell.Bell // asks for the runs to be read again

	mu    sync.Mutex
	tabs  map[*Tab]bool
	folds map[string]*fold
	past  *past
	// The latest frames, which are nil until there is one.
	channelFrame, watchersFrame []byte
}

// A past is a channel's runs at one moment.
type past struct {
	*board.History
	scenes func() map[runstate.Key][]board.SceneResult
}

func openRoom(s *Server, channel string) *room {
	r := &room{server: s, channel: channel, presence: s.hub.Presence(channel), outdated: bell.New(),
		tabs: map[*Tab]bool{}, folds: map[string]*fold{}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	s.tasks.Go(func() {
		_ = r.presence.Run(r.ctx, func(count fanout.Headcount) { // it ends with the room or the hub
			r.update(func() { r.watchersFrame = encode(watchersFrame{kindWatchers, count}) })
		})
	})
	s.tasks.Go(r.run)
	return r
}

// update changes the room and wakes its tabs.
func (r *room) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	for t := range r.tabs {
		t.news.Ring()
	}
}

// run follows the log and the board until the room closes. Tabs hear nothing
// until it has its place in the log, so they miss nothing that they cause.
func (r *room) run() {
	viewer := r.watchLog()
	if viewer == nil {
		return
	}
	r.server.tasks.Go(func() { r.followLog(viewer) })
	changed, stop := r.server.board.Watch(r.channel)
	defer stop()
	for ok := true; ok; ok = await(r.ctx, time.After(tick)) {
		wait := refreshInterval
		if !r.refresh() {
			wait = retryInterval
		}
		select {
		case <-changed:
		case <-r.outdated:
		case <-time.After(wait):
		case <-r.ctx.Done():
		}
	}
}

// watchLog returns a viewer of what is new in the channel, or nil if the room closes first.
func (r *room) watchLog() *fanout.Viewer {
	for ok := true; ok; ok = await(r.ctx, time.After(retryInterval)) {
		head, err := r.server.hub.Head(r.ctx, r.channel)
		if err != nil {
			continue
		}
		var cursor []byte
		if head != nil {
			cursor, _ = head.Link.AppendText(nil) // it does not fail
		}
		if viewer, err := r.server.hub.Watch(r.ctx, r.channel, fanout.From{Since: string(cursor)}); err == nil {
			return viewer
		}
	}
	return nil
}

// followLog passes on notices, and tells the others when there is more to read.
func (r *room) followLog(viewer *fanout.Viewer) {
	for lastRun := ""; viewer != nil; {
		b, err := viewer.Next(r.ctx)
		switch {
		case err != nil:
			if viewer.Close(); !await(r.ctx, time.After(retryInterval)) {
				return
			}
			viewer = r.watchLog()
		case b.Kind == protocol.KindNotice:
			r.update(func() {
				for t := range r.tabs {
					t.notices = append(t.notices[max(len(t.notices)+1-keptNotices, 0):], b.Frame)
				}
			})
		default:
			if b.Run == "" || b.Run != lastRun {
				r.outdated.Ring()
			}
			lastRun = b.Run
			r.mu.Lock()
			if f := r.folds[b.Run]; f != nil {
				f.behind.Ring()
			}
			r.mu.Unlock()
		}
	}
}

// refresh reads the channel's runs and box, and reports whether it could.
func (r *room) refresh() bool {
	history, err := r.server.board.History(r.ctx, r.channel)
	owner := r.server.board.Owner(r.channel)
	r.update(func() {
		if err == nil {
			r.past = &past{history, sync.OnceValue(func() map[runstate.Key][]board.SceneResult { return history.Scenes(historyRuns) })}
			for _, f := range r.folds {
				f.behind.Ring()
			}
		}
		if r.past != nil {
			r.channelFrame = encode(newChannelFrame(r.past.History, owner, err))
		}
	})
	return err == nil
}

// open returns the fold of a run, which the caller must close. The room must have its past.
func (r *room) open(run string) *fold {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.folds[run]
	if f == nil {
		f = startFold(r, run)
		r.folds[run] = f
	}
	f.users++
	return f
}

func (r *room) close(f *fold) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if f.users--; f.users == 0 {
		f.cancel()
		delete(r.folds, f.id)
	}
}
