package fanout

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// after returns the first stored block that follows a place, or nil if all up
// to the tail has been removed.
func (f *feed) after(ctx context.Context, now view, place Link) (*Block, error) {
	if b := f.hub.cache.get(now.era, place); b != nil {
		return b, nil
	}
	loaded := f.loads.DoChan(fmt.Sprintf("%p %v", now.era, place), func() (any, error) {
		if b := f.hub.cache.get(now.era, place); b != nil {
			return b, nil
		}
		return f.load(now, place)
	})
	select {
	case result := <-loaded:
		b, _ := result.Val.(*Block)
		if result.Err != nil && f.ctx.Err() != nil {
			return nil, ErrClosed
		}
		return b, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// load reads a page of history into the cache, and returns its first block.
func (f *feed) load(now view, place Link) (*Block, error) {
	cacheable := time.Now().After(now.uncachedUntil)
	page, err := f.hub.page(f.ctx, channelSubjects(f.channel), place.Seq)
	if err == nil && len(page) == 0 { // a leader that is cut off may not have it yet
		if err = f.hub.barrier(f.ctx); err == nil {
			page, err = f.hub.page(f.ctx, channelSubjects(f.channel), place.Seq)
		}
	}
	// No viewer may get ahead of the feed.
	tail := f.snapshot().tail
	page = slices.DeleteFunc(page, func(e *Envelope) bool { return e.Link.Seq > tail.Seq })
	if len(page) == 0 {
		return nil, err
	}
	blocks := makeBlocks(page, int(f.viewers.Load()))
	if cacheable {
		f.hub.cache.put(now.era, place, blocks...)
	}
	return blocks[0], nil
}
