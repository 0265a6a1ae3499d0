//go:build unix && faults

package faults

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/scenerelay/scenerelay/protocol"
)

var (
	seed       = flag.Uint64("seed", 1, "chooses the faults, their victims and the batches")
	faultCount = flag.Int("faults", 0, "how many faults to inject (default: each kind once)")
	eventCount = flag.Int("events", 0, "go on with more faults until this many events are confirmed")
	only       = flag.String("only", "", "inject only the faults with these `names`, separated by commas")
)

func TestNothingIsLostThroughAnyFault(t *testing.T) {
	t.Parallel()
	plan := schedule(rand.New(rand.NewPCG(*seed, 2)), *faultCount)
	if *faultCount+*eventCount == 0 && *only == "" { // the short form is mostly waiting, which two clusters can share
		for half := range slices.Chunk(plan, (len(plan)+1)/2) {
			t.Run("half", func(t *testing.T) {
				t.Parallel()
				expectSound(t, rigOptions{}, half)
			})
		}
		return
	}
	if *only != "" {
		chosen := named(strings.Split(*only, ",")...)
		if len(chosen) == 0 {
			t.Fatalf("no fault is called %q; see fault_test.go", *only)
		}
		plan = slices.Repeat(chosen, max(*faultCount/len(chosen), 1))
	}
	expectSound(t, rigOptions{}, plan)
}

func TestStockServersKeepTheSamePromises(t *testing.T) {
	t.Parallel()
	expectSound(t, rigOptions{natsServer: goBuild(t, "github.com/nats-io/nats-server/v2")},
		named("kill the leader", "restart the NATS nodes in turn", "kill everything at once"))
}

func expectSound(t *testing.T, o rigOptions, plan []fault) {
	load := startLoad(startRig(t, o), *seed)
	expectNone(t, endure(load, plan))
	load.rig.awaitVerdicts(load.judged)
}

func expectNone(t *testing.T, found Violations) {
	if len(found) > 0 {
		t.Errorf("with -seed %d:\n%s", *seed, found)
	}
}

// endure injects the faults, again if it takes that to confirm enough events, and
// returns what the checker finds.
func endure(l *load, plan []fault) Violations {
	r, t, began := l.rig, l.rig.t, time.Now()
	s := &stage{rig: r, load: l, rand: rand.New(rand.NewPCG(*seed, 3))}
	silences, injected := map[string][]time.Duration{}, 0
	for ; injected < len(plan) || s.confirmed() < *eventCount; injected++ {
		f, struck := plan[injected%len(plan)], time.Now()
		longestSilence(s.shared.viewers)
		f.strike(s)
		r.awaitReady()
		s.awaitFlow()
		silence := longestSilence(s.shared.viewers)
		silences[f.name] = append(silences[f.name], silence)
		t.Logf("%s %3d %s: silent for %.2f s, whole again after %.1f s", struck.Format(time.TimeOnly), injected+1, f.name, silence.Seconds(), time.Since(struck).Seconds())
	}

	found, stored, outcomes := Violations{}, 0, map[protocol.Outcome]int{}
	for name, h := range s.finish() {
		for kind, cases := range Check(h) {
			for _, text := range cases {
				found.add(kind, "%s: %s", name, text)
			}
		}
		stored += len(h.Log)
		for _, c := range h.Commands {
			outcomes[c.Outcome]++
		}
	}
	t.Logf("%d faults in %v; %d events confirmed and %d stored; commands %v\n%s",
		injected, time.Since(began).Round(time.Second), s.confirmed(), stored, outcomes, table(plan, silences))
	return found
}

// table reports the time bounds. They depend on the machine, so they fail no test.
func table(plan []fault, silences map[string][]time.Duration) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "fault\ttimes\tmedian silence\tlongest\tbound\tover it")
	for _, name := range slices.Sorted(maps.Keys(silences)) {
		f := plan[slices.IndexFunc(plan, func(f fault) bool { return f.name == name })]
		times := slices.Sorted(slices.Values(silences[f.name]))
		fmt.Fprintf(w, "%s\t%d\t%.2f s\t%.2f s", f.name, len(times), times[len(times)/2].Seconds(), times[len(times)-1].Seconds())
		if within, _ := slices.BinarySearch(times, f.bound); f.bound > 0 {
			fmt.Fprintf(w, "\t%v\t%d\n", f.bound, len(times)-within)
		} else {
			fmt.Fprint(w, "\t-\t-\n")
		}
	}
	w.Flush()
	return text.String()
}
