package dashboard

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"time"

	"github.com/scenerelay/scenerelay/internal/bell"
)

// switchGap is the least time between two runs that one tab opens, each of which can cost a fold.
const switchGap = 50 * time.Millisecond

// A Tab is one browser tab on a channel.
type Tab struct {
	room *room
	news bell.Bell

	// Guarded by the room's mutex.
	wanted  request
	notices [][]byte

	// The rest is its goroutine's: what it has open, and what it has sent of that.
	fold   *fold
	scene  int
	sent   map[string][]byte // the last frame of each kind
	scenes place
	steps  [3]place
}

// Open feeds a tab through send, until ctx ends or send fails. The tabs of one
// person count as one watcher.
func (s *Server) Open(ctx context.Context, channel, person string, send func(frame []byte) error) *Tab {
	t := &Tab{news: bell.New(), sent: map[string][]byte{}}
	t.room = s.enter(channel, t)
	s.tasks.Go(func() {
		defer s.leave(t.room, t)
		defer t.room.presence.Enter(person)()
		defer t.openRun("")
		for ok := true; ok; {
			frames := t.next(ctx)
			for _, frame := range frames {
				ok = ok && send(frame) == nil
			}
			ok = ok && (len(frames) > 0 || await(ctx, t.news))
		}
	})
	return t
}

// Ask takes a frame from the tab. It is safe for concurrent use.
func (t *Tab) Ask(frame []byte) error {
	var wanted request
	if err := json.Unmarshal(frame, &wanted); err != nil || wanted.Kind != kindOpen {
		return errors.New(`a dashboard sends only {"kind":"open","run":ID,"scene":NUMBER}`)
	}
	t.room.mu.Lock()
	defer t.room.mu.Unlock()
	t.wanted = wanted
	t.news.Ring()
	return nil
}

// next returns some of what the tab lacks, the most telling first, or nothing if it lacks none.
func (t *Tab) next(ctx context.Context) (frames [][]byte) {
	r := t.room
	r.mu.Lock()
	channel, watchers, wanted, notices := r.channelFrame, r.watchersFrame, t.wanted, t.notices
	t.notices = nil
	r.mu.Unlock()
	if channel == nil {
		return nil
	}
	offer := func(kind string, frame []byte) {
		if !bytes.Equal(frame, t.sent[kind]) {
			frames = append(frames, frame)
		}
		t.sent[kind] = frame
	}
	offer(kindChannel, channel)
	offer(kindWatchers, watchers)
	frames = append(frames, notices...)
	if t.fold != nil && t.fold.id != wanted.Run && !await(ctx, time.After(switchGap)) {
		return nil
	}
	if t.openRun(wanted.Run); t.fold == nil {
		return frames
	}

	f := t.fold
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.ready {
		return frames
	}
	head := func(kind string, scene int, build func() any) {
		frame, _ := f.shared.get(frameKey{name: kind, scene: scene}, func() ([]byte, place) { return encode(build()), place{} })
		offer(kind, frame)
	}
	page := func(table table, scene int, at *place) {
		for frame := []byte(nil); frame == nil && !table.done(*at); {
			from := *at
			if frame, *at = f.shared.get(frameKey{table.name, scene, from}, func() ([]byte, place) { return table.page(from) }); frame != nil {
				frames = append(frames, frame)
			}
		}
	}
	if head(kindRun, 0, f.runFrame); f.problem != nil {
		t.forgetRun()
		return frames
	}
	page(f.scenesTable(), 0, &t.scenes)
	if wanted.Scene == nil {
		return frames
	}
	if scene := f.scene(*wanted.Scene); scene != nil {
		if t.scene != *wanted.Scene {
			t.scene = *wanted.Scene
			t.forgetScene()
		}
		head(kindScene, t.scene, func() any { return f.sceneFrame(scene) })
		for i, table := range f.stepTables(scene) {
			page(table, t.scene, &t.steps[i])
		}
	}
	return frames
}

// openRun moves the tab to a run, or with "" to none.
func (t *Tab) openRun(id string) {
	if t.fold != nil && t.fold.id != id {
		t.room.close(t.fold)
		t.fold = nil
		delete(t.sent, kindRun)
		t.forgetRun()
	}
	if t.fold == nil && id != "" {
		t.fold = t.room.open(id)
	}
}

func (t *Tab) forgetRun() {
	t.scenes = place{}
	t.forgetScene()
}

func (t *Tab) forgetScene() {
	t.steps = [3]place{}
	delete(t.sent, kindScene)
}
