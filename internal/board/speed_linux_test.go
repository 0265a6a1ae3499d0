package board_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/scenerelay/scenerelay/internal/testkit"
)

// reportCPU reports the processor time of the relay, its store and its clients together.
func reportCPU(b *testing.B, since time.Duration) {
	b.ReportMetric((testkit.CPUTime()-since).Seconds()*1000/float64(b.N), "cpu-ms/op")
}

// timeGets also reports the slowest request.
func timeGets(b *testing.B, name string, url func(i int) string) {
	b.Run(name, func(b *testing.B) {
		defer reportCPU(b, testkit.CPUTime())
		var slowest time.Duration
		for i := 0; b.Loop(); i++ {
			began := time.Now()
			res := testkit.Must(http.Get(url(i)))
			size := testkit.Must(io.Copy(io.Discard, res.Body))
			if res.Body.Close(); res.StatusCode != http.StatusOK || size < 100 {
				b.Fatalf("%s, %d bytes", res.Status, size)
			}
			slowest = max(slowest, time.Since(began))
		}
		b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
	})
}

// BenchmarkHome has ten runs in each channel. The usual large home has 1,000 channels.
func BenchmarkHome(b *testing.B) {
	for _, channels := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(channels), func(b *testing.B) {
			r, began, cpu := coordinated(b, ""), time.Now(), testkit.CPUTime()
			fill(b, r, channels, 10)
			b.Logf("storing and folding the runs took %v, and %v of CPU", time.Since(began), testkit.CPUTime()-cpu)
			timeGets(b, "channels", func(int) string { return r.URL + "/api/channels" })
			timeGets(b, "runs", func(i int) string { return fmt.Sprintf("%s/c/acme:shop:%d/runs", r.URL, i%channels) })
			b.Run("join", func(b *testing.B) {
				defer reportCPU(b, testkit.CPUTime())
				for b.Loop() {
					home := viewHome(b, r.URL, "ws")
					if tiles := readSnapshot(b, home); tiles != channels {
						b.Fatal(tiles)
					}
					home.Close()
				}
			})
			b.Run("verdict", func(b *testing.B) { // from a run's last event to 20 open home pages
				var homes []*testkit.Viewer
				for range 20 {
					homes = append(homes, viewHome(b, r.URL, "ws"))
				}
				for i := -1; i < b.N; i++ {
					b.StopTimer()
					time.Sleep(100 * time.Millisecond) // so that the home is quiet
					id := fmt.Sprint("timed-", b.N, "-", i)
					if i >= 0 { // the first round reads past the tiles that a stream begins with
						b.StartTimer()
					}
					testkit.Store(b, r.Hub, "acme:shop:0", testkit.NewScript(id, 0).End().Take())
					for _, home := range homes {
						home.Until(b, `"runId":"`+id+`"`)
					}
				}
			})
		})
	}
}

// BenchmarkReport reads a run of scenes of 25 events, like the recordings'.
func BenchmarkReport(b *testing.B) {
	for _, events := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(events), func(b *testing.B) {
			r, s := coordinated(b, ""), testkit.NewScript("1798893815921", events/25)
			for i := range events / 25 {
				if s.Scene(fmt.Sprint("scene ", i), 11, i%20 > 0); i%2 == 1 { // the CLI's batches of 50
					testkit.Store(b, r.Hub, "c", s.Take())
				}
			}
			testkit.Store(b, r.Hub, "c", s.End().Take())
			timeGets(b, "json", func(int) string { return r.URL + "/c/c/runs/1798893815921" })
			timeGets(b, "junit", func(int) string { return r.URL + "/c/c/runs/1798893815921/junit.xml" })
		})
	}
}
