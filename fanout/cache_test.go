package fanout

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestALongRunKeepsOnlyTheBlocksThatAreRecentOrRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, e := newBlockCache(), new(era)
		go c.expire(t.Context())
		const seconds = 3600
		for seq := range uint64(seconds) {
			c.put(e, Link{Seq: seq}, &Block{Size: 1000, envelopes: []*Envelope{{Link: Link{Seq: seq + 1}}}})
			time.Sleep(time.Second)
			synctest.Wait()
			if c.get(e, Link{}) == nil {
				t.Fatalf("a block that is read each second was dropped after %d s", seq)
			}
			if kept := time.Duration(c.recent.Len()) * time.Second; kept > 2*cacheLife {
				t.Fatalf("%v of the run is kept", kept)
			}
		}
		if c.get(e, Link{Seq: seconds - uint64(cacheLife/time.Second)}) == nil {
			t.Error("a block was dropped before its time")
		}
		time.Sleep(2 * cacheLife)
		synctest.Wait()
		if c.bytes != 0 || len(c.places[e]) != 0 {
			t.Errorf("a quiet channel keeps %d bytes in %d blocks", c.bytes, len(c.places[e]))
		}
	})
}
