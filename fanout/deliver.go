package fanout

import (
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// After a sweep that took long, the feed rests restFactor times as long, up
	// to maxRest, and what arrives meanwhile shares the next write. A socket write
	// costs much the same for one event as for ten, so a busy channel with many
	// viewers gets far cheaper, while a quiet or small one never waits.
	restFactor = 2
	minRest    = time.Millisecond
	maxRest    = 25 * time.Millisecond
	// viewersPerWorker is the least share of a sweep that is worth a goroutine.
	viewersPerWorker = 256
	// purgeGrace is how long after its fact a removal may take to be purged.
	purgeGrace = 10 * time.Second
)

// A Pusher takes blocks straight from the feed's goroutine, so that a viewer
// that keeps up needs none of its own. See [Viewer.Park].
type Pusher interface {
	// Push must not block. It returns false if it could not finish with b, and is
	// then responsible for doing so before it reads on.
	Push(b *Block) bool
	// Unparked says that the feed has handed the viewer back. It must not block or
	// call the viewer, but should start a goroutine that does.
	Unparked()
}

// A crowd is the viewers that are parked at a feed's tail. Its mutex is held
// whenever the feed's view changes, so none can park in mid-step.
type crowd struct {
	mu     sync.Mutex
	parked []*Viewer
}

// deliver gives viewers envelopes that continue the chain.
func (f *feed) deliver(chain []*Envelope) {
	if len(chain) == 0 {
		return
	}
	began := time.Now()
	for _, b := range makeBlocks(chain, int(f.viewers.Load())) {
		f.hub.metrics.offered.Add(float64(b.Count * b.Audience))
		f.sweep(b, func(v *view) {
			if b.Run == "" { // a run was removed, and must leave memory too
				f.hub.cache.end(v.era)
				v.era = new(era)
				v.noteRemoval(b.last())
			}
			if int(f.viewers.Load()) > len(f.crowd.parked) {
				f.hub.cache.put(v.era, v.tail, b)
			}
			v.tail, v.latest = b.last().Link, b.last().state.Latest
		})
	}
	ended := time.Now()
	f.hub.metrics.deliverySeconds.Observe(ended.Sub(chain[0].Time).Seconds())
	if rest := min(restFactor*ended.Sub(began), maxRest); rest >= minRest && f.viewers.Load() >= viewersPerWorker {
		_ = sleep(f.ctx, rest)
	}
}

func (v *view) noteRemoval(e *Envelope) {
	if e.Run == "" {
		v.uncachedUntil = e.Time.Add(purgeGrace)
	}
}

// sweep changes the view to include b, and pushes b to the parked viewers.
func (f *feed) sweep(b *Block, change func(*view)) {
	c := &f.crowd
	c.mu.Lock()
	defer c.mu.Unlock()
	f.update(change)
	push := func(viewers []*Viewer) {
		for _, v := range viewers {
			v.lagging = v.wants(b) && !v.pusher.Push(b)
		}
	}
	if workers := min(len(c.parked)/viewersPerWorker, runtime.GOMAXPROCS(0)); workers > 1 {
		var wg sync.WaitGroup
		for share := range slices.Chunk(c.parked, len(c.parked)/workers+1) {
			wg.Go(func() { push(share) })
		}
		wg.Wait()
	} else {
		push(c.parked)
	}
	for i := len(c.parked) - 1; i >= 0; i-- {
		if v := c.parked[i]; v.lagging {
			f.unpark(v).Unparked()
		}
	}
}

// disperse hands every parked viewer back, and then changes the view in a way
// that each must follow for itself.
func (f *feed) disperse(change func(*view)) {
	c := &f.crowd
	c.mu.Lock()
	defer c.mu.Unlock()
	var pushers []Pusher
	for len(c.parked) > 0 {
		pushers = append(pushers, f.unpark(c.parked[0]))
	}
	f.update(change)
	for _, p := range pushers {
		p.Unparked()
	}
}

// unpark takes v out of the crowd, whose mutex the caller holds.
func (f *feed) unpark(v *Viewer) Pusher {
	c, p := &f.crowd, v.pusher
	last := len(c.parked) - 1
	c.parked[v.slot], c.parked[last].slot = c.parked[last], v.slot
	c.parked[last], c.parked = nil, c.parked[:last]
	now := f.snapshot()
	v.pusher, v.at, v.noticed = nil, now.tail, now.noticed
	return p
}

// Park hands a viewer that has seen everything to the feed, which from then on
// pushes each new block to p, until it calls p.Unparked. Meanwhile the caller
// may only Close the viewer. Park returns false if there is more to read first.
func (v *Viewer) Park(p Pusher) bool {
	c := &v.feed.crowd
	c.mu.Lock()
	defer c.mu.Unlock()
	now := v.feed.snapshot()
	if v.closed || now.err != nil || v.resets != now.resets || v.at != now.tail || v.noticed != now.noticed || len(v.ready) > 0 {
		return false
	}
	v.pusher, v.slot = p, len(c.parked)
	c.parked = append(c.parked, v)
	return true
}
