package board

import (
	"encoding/json/jsontext"
	"slices"

	"github.com/scenerelay/scenerelay/internal/runstate"
	"github.com/scenerelay/scenerelay/protocol"
)

// keptRevisions is how many of one channel's runs may change between two looks
// before a reader misses the progress of the first. It still gets the tile.
const keptRevisions = 64

// A revision is a change to a run's progress.
type revision struct {
	run     string
	version uint64
	event   jsontext.Value // made when first asked for
}

// revise notes a change of record, if a run:progress would show it. Either may be nil.
func (c *channel) revise(run string, old, now *Record, version uint64) {
	if old != nil && now != nil && old.First == now.First && old.Silent == now.Silent &&
		old.Status == now.Status && old.Pct == now.Pct && old.Failing == now.Failing && old.Done == now.Done {
		return
	}
	c.revised = slices.DeleteFunc(c.revised, func(r revision) bool { return r.run == run })
	if now != nil {
		c.revised = append(c.revised[max(len(c.revised)+1-keptRevisions, 0):], revision{run: run, version: version})
	}
}

// progress is a run:progress event that also says whose it is.
type progress struct {
	Type string `json:"type"`
	protocol.RunProgress
	Channel string          `json:"channel"`
	Status  runstate.Status `json:"status"`
}

func (c *channel) progress(run Run) jsontext.Value {
	header := protocol.Header{Timestamp: float64(run.MTime), RunID: run.ID}
	rollup := protocol.RunProgress{Header: header, Pct: float64(run.Pct), Failing: float64(run.Failing), Flaky: float64(run.Flaky)}
	event, _ := protocol.Marshal(progress{protocol.TypeRunProgress, rollup, c.name, run.Status}) // its numbers are finite
	return event
}

// A Reader follows the home stream. It has no queue: one that is slow gets the
// latest of everything that changed. It is not safe for concurrent use.
type Reader struct {
	// Changed gets a value when there may be news.
	Changed <-chan struct{}
	// Close frees the reader.
	Close func()

	board   *Board
	wanted  func(channel string) bool
	begun   bool
	version uint64
	// told holds the channels whose tiles the reader has; dropped is the board's count at its last look.
	told    map[string]bool
	dropped uint64
}

// News is what changed. Tiles and Progress hold JSON, which must not be modified.
type News struct {
	Tiles    []jsontext.Value
	Progress []jsontext.Value
	// Removed names the channels that no longer have a tile.
	Removed []string
}

// Read starts a reader of the wanted channels.
func (b *Board) Read(wanted func(channel string) bool) *Reader {
	r := &Reader{board: b, wanted: wanted, told: map[string]bool{}}
	r.Changed, r.Close = b.Watch("")
	return r
}

// Next returns what changed since the last call. The first gives every tile, and
// the progress of each one's latest run.
func (r *Reader) Next() (news News) {
	b := r.board
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.dropped != b.dropped {
		for name := range r.told {
			if b.channels[name] == nil {
				r.remove(&news, name)
			}
		}
	}
	for _, c := range b.changedSince(r.version) {
		switch {
		case !c.shown():
			r.remove(&news, c.name)
		case r.wanted(c.name):
			r.told[c.name] = true
			news.Tiles = append(news.Tiles, c.currentTile().json)
			news.Progress = r.appendProgress(news.Progress, c)
		}
	}
	r.begun, r.version, r.dropped = true, b.version, b.dropped
	return news
}

func (r *Reader) remove(news *News, name string) {
	if r.told[name] {
		delete(r.told, name)
		news.Removed = append(news.Removed, name)
	}
}

func (r *Reader) appendProgress(events []jsontext.Value, c *channel) []jsontext.Value {
	if !r.begun {
		if tile := c.currentTile(); tile.progress != nil {
			events = append(events, tile.progress)
		}
		return events
	}
	for i := range c.revised {
		if change := &c.revised[i]; change.version > r.version {
			if change.event == nil {
				run, _ := c.mirrored().Find(change.run) // a removed run is not listed
				change.event = c.progress(run)
			}
			events = append(events, change.event)
		}
	}
	return events
}
