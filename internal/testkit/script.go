package testkit

import (
	"github.com/scenerelay/scenerelay/protocol"
)

// A Script writes a made-up run, with a run:end that counts as the CLI's does.
type Script struct {
	run     string
	clock   float64
	counts  protocol.Summary
	pending []protocol.Record
}

// NewScript begins a run that sets out to play a number of scenes.
func NewScript(run string, scenes int) *Script {
	s := &Script{run: run, clock: 1000}
	return s.Add(protocol.RunStart{Header: s.Next(), SceneCount: float64(scenes)})
}

// Next returns the header for the next event.
func (s *Script) Next() protocol.Header {
	s.clock++
	return protocol.Header{Timestamp: s.clock, RunID: s.run}
}

// Add appends an event, unnumbered.
func (s *Script) Add(e protocol.Event) *Script {
	s.pending = append(s.pending, Must(protocol.NewRecord(Must(protocol.EncodeEvent(e)), protocol.NoSeq)))
	return s
}

// Launch adds a box's launch.
func (s *Script) Launch(l protocol.Launch) *Script {
	l.Header = s.Next()
	return s.Add(l)
}

// Scene adds a whole scene with one assertion, after a number of actions.
func (s *Script) Scene(name string, actions int, holds bool) *Script {
	s.Add(protocol.SceneStart{Header: s.Next(), Name: name, File: "shop.spec.md", Actors: []string{"buyer"}, Team: protocol.Team{Name: "english"}})
	for range actions {
		s.Add(protocol.ActionStart{Header: s.Next(), Actor: "buyer", Action: "click", Target: "add-to-cart"})
		s.Add(protocol.ActionEnd{Header: s.Next(), Actor: "buyer", Action: "click", Target: "add-to-cart", Duration: 1})
	}
	s.Add(protocol.Assertion{Header: s.Next(), Actor: "buyer", Description: "the total is right", Result: holds})
	s.counts.Scenes++
	s.counts.Completed++
	if s.counts.Assertions.Total++; holds {
		s.counts.Assertions.Passed++
	} else {
		s.counts.Assertions.Failed++
	}
	return s.Add(protocol.SceneEnd{Header: s.Next(), Name: name, Status: "completed", Duration: float64(2*actions + 2), Team: protocol.Team{Name: "english"}})
}

// Pass adds a passing scene for each name.
func (s *Script) Pass(names ...string) *Script {
	for _, name := range names {
		s.Scene(name, 1, true)
	}
	return s
}

// Fail adds a scene that completes with a failed assertion.
func (s *Script) Fail(name string) *Script { return s.Scene(name, 1, false) }

// Pause adds a run:paused.
func (s *Script) Pause() *Script { return s.Add(protocol.RunPaused{Header: s.Next()}) }

// End adds the run:end.
func (s *Script) End() *Script {
	return s.Add(protocol.RunEnd{Header: s.Next(), Duration: s.clock - 1000, Summary: s.counts})
}

// Cancel adds the run:end of a run that was stopped.
func (s *Script) Cancel() *Script {
	return s.Add(protocol.RunEnd{Header: s.Next(), Duration: s.clock - 1000, Summary: s.counts, Cancelled: new(true)})
}

// Take returns the events that were added since the last call.
func (s *Script) Take() (records []protocol.Record) {
	records, s.pending = s.pending, nil
	return records
}
