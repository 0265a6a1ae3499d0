// Package board answers questions about channels and their runs.
//
// The coordinator keeps a [Record] of each run in KV. A [Board] mirrors those,
// and the channels' owners, in memory. Tiles come from the mirror alone. Lists
// and reports are checked against the log, so they need no coordinator.
package board

import (
	"container/list"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/bell"
	"github.com/scenerelay/scenerelay/protocol"
)

// A Board is one process's view of all channels. It is safe for concurrent use.
type Board struct {
	hub *fanout.Hub
	log *slog.Logger
	// loaded is closed once the mirror has held all records and owners.
	loaded chan struct{}
	// reports holds a token for each full fold under way.
	reports chan struct{}

	mu       sync.Mutex
	channels map[string]*channel
	names    []string // of channels, in order; nil when that has to be worked out again
	// version counts changes, and changes holds the channels, the last changed at the back.
	version uint64
	changes list.List
	// dropped counts the channels that were forgotten altogether.
	dropped uint64
	// watchers are woken by changes to a channel, or under "" to any.
	watchers map[string]map[bell.Bell]bool
	// folds holds the runs that were read from the log because the mirror was behind.
	folds *simplelru.LRU[fanout.RunID, *sharedFold]
	// The store has answered without a break from steady until confirmed.
	steady, confirmed time.Time
	lost              uint64 // see Lost
	awaited           int    // the watches that have yet to catch up
}

// A channel is the mirror of one. The board's lock guards it.
type channel struct {
	name    string
	records map[string]*Record
	owner   protocol.Owner
	// parted is when its box last stopped being connected.
	parted time.Time

	version uint64
	place   *list.Element // in the board's changes
	// revised names the runs whose progress changed last, with the version of each change.
	revised []revision
	// history and tile are worked out when first asked for after a change.
	history *History
	tile    *encodedTile
}

// New returns an empty board, which [Board.Run] fills.
func New(hub *fanout.Hub, log *slog.Logger) *Board {
	folds, _ := simplelru.NewLRU[fanout.RunID, *sharedFold](keptFolds, nil) // fails only for a size below 1
	return &Board{hub: hub, log: log, loaded: make(chan struct{}), reports: make(chan struct{}, reportsAtOnce),
		channels: map[string]*channel{}, watchers: map[string]map[bell.Bell]bool{}, folds: folds, awaited: 2}
}

// Run keeps the mirror current, through any outage, until ctx ends.
func (b *Board) Run(ctx context.Context) {
	var owners sync.WaitGroup
	defer owners.Wait()
	owners.Go(func() { b.hub.WatchOwners(ctx, b.setOwner, sync.OnceFunc(b.arrive)) })
	arrive := sync.OnceFunc(b.arrive)
	Bucket(b.hub).Watch(ctx, b.setRecord, func() { b.confirm(); arrive() })
}

func (b *Board) arrive() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.awaited--; b.awaited == 0 {
		close(b.loaded)
	}
}

// Loaded is closed once the mirror has been filled.
func (b *Board) Loaded() <-chan struct{} { return b.loaded }

// Await waits until the mirror has been filled. It fails at once while the store
// is out of reach, since the mirror then stands still.
func (b *Board) Await(ctx context.Context) error {
	if err := b.hub.Readable(); err != nil {
		return err
	}
	select {
	case <-b.loaded:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("the state of the channels is still loading: %w", ctx.Err())
	}
}

func (b *Board) setRecord(e fanout.Entry) {
	record, err := Open(e)
	if err != nil {
		b.log.Debug("a run's state was skipped until the coordinator rewrites it", "error", err)
	}
	if len(e.Key) != 2 {
		return
	}
	id := fanout.RunID{Channel: e.Key[0], Run: e.Key[1]}
	b.mu.Lock()
	defer b.mu.Unlock()
	if record == nil || !record.Status.Active() {
		b.folds.Remove(id)
	}
	if e.Revision == 0 {
		b.lost++
	}
	c := b.channel(id.Channel)
	c.revise(id.Run, c.records[id.Run], record, b.version+1)
	if c.records[id.Run] = record; record == nil {
		delete(c.records, id.Run)
	}
	b.changed(c)
}

// Lost counts the records that have gone from KV without being deleted, as when
// someone removes the whole bucket.
func (b *Board) Lost() uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lost
}

func (b *Board) setOwner(o protocol.Owner) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := b.channel(o.Channel)
	if c.owner.Connected && (!o.Connected || o.Claim != c.owner.Claim) {
		c.parted = time.Now()
	}
	c.owner = o
	b.changed(c)
}

func (b *Board) channel(name string) *channel {
	c := b.channels[name]
	if c == nil {
		c = &channel{name: name, records: map[string]*Record{}}
		c.place = b.changes.PushBack(c)
		b.channels[name], b.names = c, nil
	}
	return c
}

// shown reports whether the channel has a tile.
func (c *channel) shown() bool { return len(c.records) > 0 || c.owner.Connected }

func (b *Board) changed(c *channel) {
	b.version++
	c.version, c.history, c.tile = b.version, nil, nil
	b.changes.MoveToBack(c.place)
	if len(c.records) == 0 && c.owner.Claim == "" {
		b.changes.Remove(c.place)
		delete(b.channels, c.name)
		b.names, b.dropped = nil, b.dropped+1
	}
	for _, name := range []string{c.name, ""} {
		for watcher := range b.watchers[name] {
			watcher.Ring()
		}
	}
}

func (b *Board) sortedNames() []string {
	if b.names == nil {
		for name := range b.channels {
			b.names = append(b.names, name)
		}
		slices.Sort(b.names)
	}
	return b.names
}

// Watch returns a Go channel that gets a value after any change to a channel's
// records or owner, or with "" to any channel's. Changes that are not yet
// received merge into one. The caller must call stop.
func (b *Board) Watch(channel string) (changed <-chan struct{}, stop func()) {
	watcher := bell.New()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.watchers[channel] == nil {
		b.watchers[channel] = map[bell.Bell]bool{}
	}
	b.watchers[channel][watcher] = true
	return watcher, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if delete(b.watchers[channel], watcher); len(b.watchers[channel]) == 0 {
			delete(b.watchers, channel)
		}
	}
}

// Changed returns the channels that changed after a version, and the version
// now. It leaves out those that have neither runs nor an owner any more.
func (b *Board) Changed(since uint64) (channels []string, version uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range b.changedSince(since) {
		channels = append(channels, c.name)
	}
	return channels, b.version
}

func (b *Board) changedSince(version uint64) (channels []*channel) {
	for e := b.changes.Back(); e != nil && e.Value.(*channel).version > version; e = e.Prev() {
		channels = append(channels, e.Value.(*channel))
	}
	slices.Reverse(channels)
	return channels
}

// Owner returns the box that last claimed a channel; its Claim is "" if there is none.
func (b *Board) Owner(channel string) protocol.Owner {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.channels[channel]; c != nil {
		return c.owner
	}
	return protocol.Owner{}
}

// CoordinatorRole is what a coordinator attends to; see [fanout.Hub.Attend].
const CoordinatorRole = "coordinator"

// Stale reports whether no coordinator is up, so that tiles stand still.
func (b *Board) Stale(ctx context.Context) bool { return b.hub.Absent(ctx, CoordinatorRole) }
