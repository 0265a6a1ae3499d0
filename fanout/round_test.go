package fanout_test

import (
	"bytes"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

// The events have no numbers, so nothing but the append itself keeps them from being stored twice.
func TestChannelsShareASyncThroughConflictsAndLostAnswers(t *testing.T) {
	t.Parallel()
	const channels = 64
	url, ctx := testkit.NATS(t).URL(), testkit.Context(t)
	var batches atomic.Int32
	rival := testkit.Hub(t, fanout.Options{URL: url})
	hub := testkit.Hub(t, fanout.Options{URL: testkit.LossyLink(t, url, func(_ string, body []byte) bool {
		return isAck(body) && bytes.Contains(body, []byte(`"batch"`)) && batches.Add(1) == 2
	})})
	want := make([][]string, channels)
	storeInEach := func(hub *fanout.Hub, stride int) {
		var receipts []*fanout.Receipt
		for c := 0; c < channels; c += stride {
			event := testkit.Event(fmt.Sprint("r", c), len(want[c]))
			want[c] = append(want[c], event)
			receipts = append(receipts, testkit.Must(hub.Append(fmt.Sprint(c), record(event, protocol.NoSeq))))
		}
		for _, r := range receipts {
			if stored, err := r.Wait(ctx); stored != 1 || err != nil {
				t.Fatalf("stored %d after %d batches: %v", stored, batches.Load(), err)
			}
		}
	}
	for batches.Load() < 4 {
		storeInEach(hub, 1)
		storeInEach(hub, 1)
		storeInEach(rival, 8) // which spoils the hub's next batch
		storeInEach(hub, 1)
	}
	for c := range channels {
		expectLog(t, rival, fmt.Sprint(c), want[c])
	}
}
