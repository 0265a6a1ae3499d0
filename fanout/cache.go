package fanout

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// cacheBytes bounds the events that a hub keeps for viewers that are behind,
	// over all channels. Their encodings add about as much again for each format in use.
	cacheBytes = 32 << 20
	// envelopeOverhead is the memory that a cached envelope takes beside its events.
	envelopeOverhead = 1024
	// cacheLife is how long a block stays unread before it is dropped, so that
	// memory follows what viewers ask for, and not how long a run has lasted.
	cacheLife = time.Minute
)

// blockCache finds the block that follows a place in a feed.
type blockCache struct {
	mu     sync.Mutex
	bytes  int
	recent *simplelru.LRU[cacheKey, *cached]
	places map[*era]map[Link]struct{}
}

type cacheKey struct {
	era   *era
	after Link
}

type cached struct {
	block *Block
	used  time.Time
}

// An era is a stretch of a feed's life during which history did not change.
type era struct {
	over bool // guarded by the cache's mutex
}

func (b *Block) cost() int { return b.Size + envelopeOverhead*len(b.envelopes) }

func newBlockCache() *blockCache {
	c := &blockCache{places: map[*era]map[Link]struct{}{}}
	c.recent, _ = simplelru.NewLRU(math.MaxInt, func(key cacheKey, entry *cached) { // fails only for a size below 1
		c.bytes -= entry.block.cost()
		delete(c.places[key.era], key.after)
	})
	return c
}

func (c *blockCache) get(e *era, after Link) *Block {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, ok := c.recent.Get(cacheKey{e, after})
	if !ok {
		return nil
	}
	entry.used = time.Now()
	return entry.block
}

// put keeps consecutive blocks, the first of which follows the given place.
func (c *blockCache) put(e *era, after Link, blocks ...*Block) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.over {
		return
	}
	if c.places[e] == nil {
		c.places[e] = map[Link]struct{}{}
	}
	for _, b := range blocks {
		if key := (cacheKey{e, after}); !c.recent.Contains(key) {
			c.recent.Add(key, &cached{b, time.Now()})
			c.places[e][after] = struct{}{}
			c.bytes += b.cost()
		}
		after = b.last().Link
	}
	for c.bytes > cacheBytes {
		c.recent.RemoveOldest()
	}
}

// expire drops blocks as they outlive cacheLife, until ctx ends.
func (c *blockCache) expire(ctx context.Context) {
	for sleep(ctx, cacheLife/4) == nil {
		c.mu.Lock()
		for _, entry, ok := c.recent.GetOldest(); ok && time.Since(entry.used) > cacheLife; _, entry, ok = c.recent.GetOldest() {
			c.recent.RemoveOldest()
		}
		c.mu.Unlock()
	}
}

// end drops an era's blocks, and any that are put later.
func (c *blockCache) end(e *era) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.over = true
	for after := range c.places[e] {
		c.recent.Remove(cacheKey{e, after})
	}
	delete(c.places, e)
}
