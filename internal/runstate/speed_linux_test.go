package runstate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scenerelay/scenerelay/internal/runstate"
	"github.com/scenerelay/scenerelay/internal/testkit"
)

// BenchmarkFold folds scenes of 25 events, like the recordings'. The usual large run has 100,000.
func BenchmarkFold(b *testing.B) {
	for _, events := range []int{100_000, 1_000_000} {
		script := testkit.NewScript("1798893815921", events/25)
		for i := range events / 25 {
			script.Scene(fmt.Sprint("scene ", i), 11, i%20 > 0)
		}
		lines := []byte(strings.Join(testkit.Payloads(script.End().Take()), "\n") + "\n")
		for name, empty := range map[string]func() *runstate.Run{"brief": runstate.NewBrief, "full": runstate.NewRun} {
			b.Run(fmt.Sprint(name, "/", events), func(b *testing.B) {
				b.ReportAllocs()
				began := testkit.CPUTime()
				for b.Loop() {
					r := empty()
					if r.AddLines(lines); r.Summary().Failing != events/500 {
						b.Fatal(r.Summary().Failing)
					}
				}
				b.ReportMetric(float64(testkit.CPUTime()-began)/float64(b.N*events), "cpu-ns/event")
			})
		}
	}
}
