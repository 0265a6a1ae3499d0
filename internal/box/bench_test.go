//go:build unix

package box_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scenerelay/scenerelay/internal/box"
	"github.com/scenerelay/scenerelay/internal/testkit"
)

type byteCount struct{ atomic.Int64 }

func (c *byteCount) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

// BenchmarkCommand times a POST /pause to a `relay serve` process until a box on a
// WebSocket has written the command file. Busy viewers watch the same channel,
// which gets a batch of 50 events every 50 ms, and a notice of each command.
func BenchmarkCommand(b *testing.B) {
	for _, viewers := range []int{0, 1000} {
		b.Run(fmt.Sprint("viewers=", viewers), func(b *testing.B) {
			var tasks sync.WaitGroup
			b.Cleanup(tasks.Wait)
			_, url := testkit.Serve(b, b.TempDir())
			acted := make(chan time.Time, 1)
			rig := startBox(b, box.Options{Link: socket(url), Drain: time.Millisecond,
				Logger: witnessed(func(context.Context, string) { acted <- time.Now() })})
			rig.run(b, 1, "r")
			first := testkit.View(b, url+"/c/c/events")
			first.Until(b, "relay:launch")
			first.Close()

			var received byteCount
			for range viewers {
				res := testkit.Must(testkit.HTTP.Do(testkit.Request(b, http.MethodGet, url+"/c/c/events", "", "Accept-Encoding", "identity")))
				tasks.Go(func() { _, _ = io.Copy(&received, res.Body) })
			}
			if viewers > 0 {
				tasks.Go(func() {
					for n, tick := 0, time.Tick(50*time.Millisecond); b.Context().Err() == nil; n += 50 {
						<-tick
						if res, err := http.Post(url+"/c/c/events", "", strings.NewReader(testkit.Batch(testkit.Run("load", n, n+50)))); err == nil {
							res.Body.Close()
						}
					}
				})
			}

			var waits []time.Duration
			for b.Loop() {
				sent := time.Now()
				res, err := http.Post(url+"/c/c/pause", "", nil)
				if err != nil {
					b.Fatal(err)
				}
				answer := testkit.Must(io.ReadAll(res.Body))
				if res.Body.Close(); string(answer) != handled {
					b.Fatalf("the answer is %s", answer)
				}
				waits = append(waits, (<-acted).Sub(sent))
				time.Sleep(17 * time.Millisecond) // out of step with the batches
			}
			slices.Sort(waits)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(waits[len(waits)/2].Seconds()*1e3, "p50-ms")
			b.ReportMetric(waits[len(waits)*99/100].Seconds()*1e3, "p99-ms")
			b.ReportMetric(float64(received.Load())/1e6/b.Elapsed().Seconds(), "viewed-MB/s")
		})
	}
}

// BenchmarkSpool times a box taking a run in batches of 50 with no relay, and the
// next box sending it to a `relay serve` process.
func BenchmarkSpool(b *testing.B) {
	for _, events := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint("events=", events), func(b *testing.B) {
			_, url := testkit.Serve(b, b.TempDir())
			nowhere := testkit.NewLine(b, url)
			nowhere.Freeze(true)
			var taking, sending time.Duration
			for run := 0; b.Loop(); run++ {
				data := b.TempDir()
				first := startBox(b, box.Options{Link: socket(nowhere.URL), Data: data, Drain: time.Millisecond})
				l := first.out.Launch(b, 1)
				for n := 0; n < events; n += 50 {
					body, began := testkit.Batch(testkit.Run(fmt.Sprint(run), n, n+50)), time.Now()
					testkit.Post(b, l.URL, body)
					taking += time.Since(began)
				}
				first.Exit(0)
				first.expectExit(b, 0)
				began := time.Now()
				startBox(b, box.Options{Link: socket(url), Data: data}, "exit 0").expectExit(b, 0)
				sending += time.Since(began)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(taking.Seconds()*1e3/float64(b.N*events/50), "ms/batch")
			b.ReportMetric(sending.Seconds()*1e3/float64(b.N), "ms/drain")
		})
	}
}
