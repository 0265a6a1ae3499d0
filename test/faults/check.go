package faults

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

// A Kind is a way to break a promise.
type Kind string

// The kinds.
const (
	Lost       Kind = "lost"
	Repeated   Kind = "repeated"
	Reordered  Kind = "reordered"
	Invented   Kind = "invented"
	SilentGap  Kind = "gap not shown"
	Diverged   Kind = "viewer differs"
	ActedTwice Kind = "command acted twice"
	Misreport  Kind = "command misreported"
)

// Violations holds, for each kind that was found, a description of each case.
type Violations map[Kind][]string

func (v Violations) add(kind Kind, format string, args ...any) {
	v[kind] = append(v[kind], fmt.Sprintf(format, args...))
}

func (v Violations) String() string {
	var lines []string
	for kind, cases := range v {
		lines = append(lines, fmt.Sprintf("%s, %d times: %s", kind, len(cases), strings.Join(cases[:min(len(cases), 3)], "; ")))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// Check returns the promises that h shows to be broken.
func Check(h History) Violations {
	v := Violations{}
	places, gapped := v.index(h.Log)
	sent := make([]bool, len(h.Log))
	for _, batches := range h.Producers {
		v.checkProducer(batches, places, gapped, sent)
	}
	for event, place := range places {
		if !sent[place] {
			v.add(Invented, "nobody sent %s", event)
		}
	}
	for i, seen := range h.Viewers {
		v.checkViewer(i, seen, h.Log)
	}
	for i, c := range h.Commands {
		v.checkCommand(i, c)
	}
	return v
}

// index returns the place of each producer's event, and the runs that show a gap.
func (v Violations) index(log []testkit.Message) (places map[string]int, gapped map[string]bool) {
	places, gapped = make(map[string]int, len(log)), map[string]bool{}
	ids := make(map[string]bool, len(log))
	for place, m := range log {
		if m.Kind != "" {
			v.add(Lost, "the log has a %s at %d", m.Kind, place)
			continue
		}
		if ids[m.ID] {
			v.add(Repeated, "the id %s", m.ID)
		}
		ids[m.ID] = true
		if strings.Contains(m.Data, `"type":"relay:`) {
			fact, _ := protocol.DecodeFact([]byte(m.Data))
			if gap, ok := fact.(protocol.Gap); ok {
				gapped[gap.RunID] = true
			}
		} else if first, again := places[m.Data]; again {
			v.add(Repeated, "%s is at %d and %d", m.Data, first, place)
		} else {
			places[m.Data] = place
		}
	}
	return places, gapped
}

func (v Violations) checkProducer(batches []Batch, places map[string]int, gapped map[string]bool, sent []bool) {
	last, holed := -1, map[string]bool{} // the place of the last event accepted; the runs that lack one so far
	for _, b := range batches {
		previous := -1
		if b.Answer != Unanswered {
			previous = last
		}
		for n := b.From; n < b.To; n++ {
			place, stored := places[testkit.Event(b.Run, n)]
			switch {
			case !stored && b.Answer >= Owed:
				v.add(Lost, "event %d of %s", n, b.Run)
				continue
			case !stored:
				holed[b.Run] = b.Numbered
				continue
			case place < previous:
				v.add(Reordered, "event %d of %s is at %d, before %d", n, b.Run, place, previous)
			case holed[b.Run] && !gapped[b.Run]:
				v.add(SilentGap, "before event %d of %s", n, b.Run)
			}
			sent[place], previous, holed[b.Run] = true, place, false
		}
		if b.Answer != Unanswered {
			last = previous
		}
	}
}

func (v Violations) checkViewer(viewer int, seen []uint64, log []testkit.Message) {
	for place, digest := range seen[:min(len(seen), len(log))] {
		if digest != Digest(log[place]) {
			instead := slices.IndexFunc(log, func(m testkit.Message) bool { return Digest(m) == digest })
			v.add(Diverged, "viewer %d got the log's message %d in place of %d, %s", viewer, instead, place, log[place].ID)
			return
		}
	}
	if len(seen) != len(log) {
		v.add(Diverged, "viewer %d got %d of %d messages", viewer, len(seen), len(log))
	}
}

func (v Violations) checkCommand(i int, c Command) {
	switch acted := len(c.Acted); {
	case acted > 1:
		v.add(ActedTwice, "command %d, %s, gave %q", i, c.Type, c.Acted)
	case acted == 1 && c.Acted[0] != c.Type,
		acted == 1 && c.Outcome != protocol.Handled && c.Outcome != protocol.Unknown,
		acted == 0 && c.Outcome == protocol.Handled:
		v.add(Misreport, "command %d, %s, was %s and gave %q", i, c.Type, c.Outcome, c.Acted)
	}
}
