package coordinator_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
	"github.com/scenerelay/scenerelay/relay"
)

// BenchmarkCost appends to 200 channels, each four times a second as the CLI
// does, with and without a coordinator in the process.
func BenchmarkCost(b *testing.B) {
	const channels, rounds = 200, 24
	for _, size := range []int{6, 50} {
		s := testkit.NewScript("r", rounds*size/25)
		for i := range rounds*size/25 + 1 {
			s.Scene(fmt.Sprint("scene ", i), 11, true)
		}
		batches := slices.Collect(slices.Chunk(s.Take(), size))[:rounds]
		for _, o := range []*relay.CoordinatorOptions{nil, {}} {
			b.Run(fmt.Sprintf("events=%d/coordinator=%t", size, o != nil), func(b *testing.B) {
				server := testkit.NATS(b)
				hub := testkit.Hub(b, fanout.Options{URL: server.URL(), NATS: []nats.Option{server.InProcess()}})
				testkit.StartRelay(b, relay.NodeOptions{Hub: hub, Coordinator: o})
				began := testkit.CPUTime()
				for i := 0; b.Loop(); i++ {
					play(b, hub, fmt.Sprint(i, ":"), channels, batches)
				}
				b.ReportMetric(float64((testkit.CPUTime()-began).Microseconds())/float64(b.N*channels*rounds), "cpu-µs/envelope")
			})
		}
	}
}

func play(b *testing.B, hub *fanout.Hub, prefix string, channels int, batches [][]protocol.Record) {
	pace := time.NewTicker(250 * time.Millisecond / time.Duration(channels))
	defer pace.Stop()
	for _, batch := range batches {
		for c := range channels {
			<-pace.C
			testkit.Store(b, hub, fmt.Sprint(prefix, c), batch)
		}
	}
}
