package fanout

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// cacheBytes bounds the events that a hub keeps for viewers that are behind,
	// over all channels. Their encodings add about as much again for each format in use.
	cacheBytes = 32 << 20
	// envelopeOverhead is the memory that a cached envelope takes beside its events.
	envelopeOverhead = 1024
)

// blockCache finds the block that follows a place in a feed.
type blockCache struct {
	mu     sync.Mutex
	bytes  int
	recent *simplelru.LRU[cacheKey, *Block]
	places map[*era]map[Link]struct{}
}

type cacheKey struct {
	era   *era
	after Link
}

// An era is a stretch of a feed's life during which history did not change.
type era struct {
	over bool // guarded by the cache's mutex
}

func (b *Block) cost() int { return b.Size + envelopeOverhead*len(b.envelopes) }

func newBlockCache() *blockCache {
	c := &blockCache{places: map[*era]map[Link]struct{}{}}
	c.recent, _ = simplelru.NewLRU(math.MaxInt, func(key cacheKey, b *Block) { // fails only for a size below 1
		c.bytes -= b.cost()
		delete(c.places[key.era], key.after)
	})
	return c
}

func (c *blockCache) get(e *era, after Link) *Block {
	c.mu.Lock()
	defer c.mu.Unlock()
	b, _ := c.recent.Get(cacheKey{e, after})
	return b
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
			c.recent.Add(key, b)
			c.places[e][after] = struct{}{}
			c.bytes += b.cost()
		}
		after = b.last().Link
	}
	for c.bytes > cacheBytes {
		c.recent.RemoveOldest()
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
