package faults

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

func TestCheckerNamesEachBrokenPromise(t *testing.T) {
	const gap = -1
	history := func(second Answer, log ...int) History {
		h := History{Producers: [][]Batch{{{"r", 0, 2, true, Confirmed}, {"r", 2, 3, true, second}, {"r", 3, 4, true, Confirmed}}}}
		for i, n := range log {
			m := testkit.Message{ID: strconv.Itoa(i), Data: testkit.Event("r", n)}
			if n == gap {
				m.Data = `{"type":"relay:gap","timestamp":1,"runId":"r","missing":1}`
			}
			h.Log = append(h.Log, m)
		}
		return h
	}
	viewed := func(places ...int) History {
		h := history(Confirmed, 0, 1, 2, 3)
		h.Viewers = [][]uint64{nil}
		for _, place := range places {
			h.Viewers[0] = append(h.Viewers[0], Digest(h.Log[place]))
		}
		return h
	}
	commanded := func(outcome protocol.Outcome, acted ...string) History {
		return History{Commands: []Command{{"run:pause", outcome, acted}}}
	}
	for name, c := range map[string]struct {
		History
		want Kind
	}{
		"all is well":                   {viewed(0, 1, 2, 3), ""},
		"a pending batch dies, visibly": {history(Pending, 0, 1, gap, 3), ""},
		"an unanswered batch is late":   {history(Unanswered, 0, 1, gap, 3, 2), ""},
		"a pending batch dies silently": {history(Pending, 0, 1, 3), SilentGap},
		"a pending batch is overtaken":  {history(Pending, 0, 1, 3, 2), Reordered},
		"an owed batch is lost":         {history(Owed, 0, 1, gap, 3), Lost},
		"a confirmed batch is lost":     {history(Confirmed, 0, 1, 2), Lost},
		"a batch is shuffled":           {history(Confirmed, 1, 0, 2, 3), Reordered},
		"an event is stored twice":      {history(Confirmed, 0, 1, 2, 2, 3), Repeated},
		"an event is from nowhere":      {history(Confirmed, 0, 1, 2, 3, 9), Invented},
		"a viewer skips":                {viewed(0, 2, 3), Diverged},
		"a viewer stops short":          {viewed(0, 1, 2), Diverged},
		"a viewer gets a repeat":        {viewed(0, 1, 2, 3, 3), Diverged},
		"an unknown command acts":       {commanded(protocol.Unknown, "run:pause"), ""},
		"an unknown command does not":   {commanded(protocol.Unknown), ""},
		"a command acts twice":          {commanded(protocol.Handled, "run:pause", "run:pause"), ActedTwice},
		"a handled command does not":    {commanded(protocol.Handled), Misreport},
		"an ownerless command acts":     {commanded(protocol.NoOwner, "run:pause"), Misreport},
		"an earlier command acts late":  {commanded(protocol.Unknown, "run:resume"), Misreport},
	} {
		got := Check(c.History)
		if kinds := slices.Collect(maps.Keys(got)); len(kinds) > 1 || append(kinds, "")[0] != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
