//go:build unix && faults

package faults

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	seed       = flag.Uint64("seed", 1, "chooses the faults, their victims and the batches")
	faultCount = flag.Int("faults", 0, "how many faults to inject (default: each kind once)")
	eventCount = flag.Int("events", 0, "go on with more faults until this many events are confirmed")
	only       = flag.String("only", "", "inject only the faults with these `names`, separated by commas")
)

// clusters share the faults, since a run is mostly waiting.
const clusters = 2

func TestNothingIsLostThroughAnyFault(t *testing.T) {
	t.Parallel()
	plan := schedule(rand.New(rand.NewPCG(*seed, 0)), *faultCount)
	if *only != "" {
		chosen := named(strings.Split(*only, ",")...)
		if len(chosen) == 0 {
			t.Fatalf("no fault is called %q; see fault_test.go", *only)
		}
		plan = slices.Repeat(chosen, max(*faultCount/len(chosen), 1))
	}
	total, seed := newTally(t), *seed*clusters
	for share := range slices.Chunk(plan, (len(plan)+clusters-1)/clusters) {
		seed++
		trial := trial{seed: seed, plan: share, events: *eventCount / clusters, tally: total}
		t.Run("cluster", func(t *testing.T) {
			t.Parallel()
			trial.expectSound(startRig(t, rigOptions{}))
		})
	}
}

func TestStockServersKeepTheSamePromises(t *testing.T) {
	t.Parallel()
	r := startRig(t, rigOptions{natsServer: goBuild(t, "github.com/nats-io/nats-server/v2")})
	trial{seed: *seed, plan: named("kill the leader", "restart the NATS nodes in turn", "kill everything at once"), tally: newTally(t)}.expectSound(r)
}

// A trial is one cluster's share of a run.
type trial struct {
	seed uint64
	// plan is repeated if it takes that to confirm so many events.
	plan   []fault
	events int
	tally  *tally
}

func (tr trial) expectSound(r *rig) {
	l := startLoad(r, tr.seed)
	expectNone(r.t, tr.endure(l))
	r.awaitVerdicts(l.judged)
}

func expectNone(t *testing.T, found Violations) {
	if len(found) > 0 {
		t.Errorf("with -seed %d:\n%s", *seed, found)
	}
}

// endure injects the faults, and returns what the checker finds.
func (tr trial) endure(l *load) Violations {
	s := &stage{rig: l.rig, load: l, rand: rand.New(rand.NewPCG(tr.seed, 2))}
	for i := 0; i < len(tr.plan) || l.confirmed() < tr.events; i++ {
		f, struck := tr.plan[i%len(tr.plan)], time.Now()
		s.t.Logf("%s fault %d: %s", struck.Format(time.TimeOnly), i+1, f.name)
		longestSilence(l.shared.viewers)
		f.strike(s)
		s.awaitReady()
		s.awaitFlow()
		silence := longestSilence(l.shared.viewers)
		tr.tally.addFault(f, silence)
		s.t.Logf("%s: silent for %.2f s, whole again after %.1f s", f.name, silence.Seconds(), time.Since(struck).Seconds())
		if elected := s.log().Cluster.LeaderSince; elected != nil && elected.After(struck) {
			s.t.Logf("%s: NATS elected the present leader after %.2f s", f.name, elected.Sub(struck).Seconds())
		}
	}
	found, histories := Violations{}, l.finish()
	for name, h := range histories {
		for kind, cases := range Check(h) {
			for _, text := range cases {
				found.add(kind, "%s: %s", name, text)
			}
		}
	}
	tr.tally.addLoad(l, histories)
	return found
}
