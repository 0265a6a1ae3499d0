//go:build unix && faults

package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/scenerelay/scenerelay/protocol"
)

// A tally is a test's figures, which it logs at its end. The time bounds depend
// on the machine, so they are reported and fail nothing.
type tally struct {
	mu                                sync.Mutex
	faults, confirmed, stored, judged int
	outcomes                          map[protocol.Outcome]int
	silences                          map[string][]time.Duration
	bounds                            map[string]time.Duration
}

func newTally(t *testing.T) *tally {
	y := &tally{outcomes: map[protocol.Outcome]int{}, silences: map[string][]time.Duration{}, bounds: map[string]time.Duration{}}
	t.Cleanup(func() { t.Log(y) })
	return y
}

func (y *tally) addFault(f fault, silence time.Duration) {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.faults++
	y.silences[f.name], y.bounds[f.name] = append(y.silences[f.name], silence), f.bound
}

func (y *tally) addLoad(l *load, histories map[string]History) {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.confirmed += l.confirmed()
	y.judged += l.judged
	for _, h := range histories {
		y.stored += len(h.Log)
		for _, c := range h.Commands {
			y.outcomes[c.Outcome]++
		}
	}
}

func (y *tally) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d faults; %d events confirmed and %d stored; %d runs judged; commands %v\n", y.faults, y.confirmed, y.stored, y.judged, y.outcomes)
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "fault\ttimes\tmedian silence\tlongest\tbound\tover it")
	for _, name := range slices.Sorted(maps.Keys(y.silences)) {
		times, bound := slices.Sorted(slices.Values(y.silences[name])), y.bounds[name]
		fmt.Fprintf(w, "%s\t%d\t%.2f s\t%.2f s", name, len(times), times[len(times)/2].Seconds(), times[len(times)-1].Seconds())
		if within, _ := slices.BinarySearch(times, bound); bound > 0 {
			fmt.Fprintf(w, "\t%v\t%d\n", bound, len(times)-within)
		} else {
			fmt.Fprint(w, "\t-\t-\n")
		}
	}
	w.Flush()
	return text.String()
}
