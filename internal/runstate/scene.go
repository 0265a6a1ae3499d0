package runstate

import (
	"math"
	"slices"

	"github.com/scenerelay/scenerelay/protocol"
)

// completed is the producer's word for a scene that ran to its end.
const completed = "completed"

// lookback bounds each search among open scenes, namesakes or open actions, so
// that a producer that never closes them cannot make the fold quadratic.
const lookback = 64

// A Scene is one execution of a scene.
type Scene struct {
	// Index is its place in [Run.Scenes].
	Index      int
	Name, File string
	Actors     []string
	Team       protocol.Team
	TeamIndex  float64
	// Start is a timestamp. Duration is 0 until the scene has ended.
	Start, Duration float64
	// Started and Ended say which of its two events have come.
	Started, Ended bool
	// Reported is the producer's own status, such as "completed" or "timeout".
	Reported string
	Error    string
	Activity

	counted standing // what the run's tally holds for it
}

// Key names the scene across runs.
func (s *Scene) Key() Key { return KeyOf(s.File, s.Name) }

// Verdict is Failed, Passed or, until either is known, Running. A failed
// assertion fails a scene at once, whatever the producer goes on to report.
func (s *Scene) Verdict() Status {
	switch {
	case s.FailedAssertions > 0 || s.Ended && s.Reported != completed:
		return Failed
	case s.Ended:
		return Passed
	}
	return Running
}

// VerdictIn is Verdict, but a scene that was cut off does not run forever: it is
// Cancelled in a cancelled run, and Abandoned in any other that is over.
func (s *Scene) VerdictIn(run Status) Status {
	switch verdict := s.Verdict(); {
	case verdict != Running || run.Active():
		return verdict
	case run == Cancelled:
		return Cancelled
	}
	return Abandoned
}

// A cast finds the scene that an event is about.
type cast struct {
	// open holds the scenes that are under way, and named the last of each name; newest last.
	open  []*Scene
	named map[string][]*Scene
	// early holds what came for a scene before the scene itself did.
	early map[string]*Activity
}

func latest(scenes []*Scene, fits func(*Scene) bool) *Scene {
	for _, s := range slices.Backward(scenes) {
		if fits(s) {
			return s
		}
	}
	return nil
}

// push appends to a list that keeps only its last lookback items.
func push[T any](list []T, item T) []T {
	return append(list[max(len(list)+1-lookback, 0):], item)
}

// find returns the scene that o names, or else the open one, or nil. Among
// several it prefers the origin's team, then one that is under way, then the latest.
func (c *cast) find(o protocol.Origin) *Scene {
	candidates := c.open
	if o.Scene != "" {
		candidates = c.named[o.Scene]
	}
	var best *Scene
	bestRank := -1
	for _, s := range slices.Backward(candidates) {
		rank := 0
		if o.TeamIndex == nil || *o.TeamIndex == s.TeamIndex {
			rank += 2
		}
		if !s.Ended {
			rank++
		}
		if rank == 3 {
			return s
		} else if rank > bestRank {
			best, bestRank = s, rank
		}
	}
	return best
}

func (r *Run) newScene(name string) *Scene {
	s := &Scene{Index: len(r.Scenes), Name: name}
	if r.cast.named == nil {
		r.cast.named = map[string][]*Scene{}
	}
	r.cast.named[name] = push(r.cast.named[name], s)
	if early := r.cast.early[name]; early != nil {
		s.Activity = *early
		delete(r.cast.early, name)
	}
	if !r.brief {
		r.Scenes = append(r.Scenes, s)
	}
	return s
}

func (r *Run) startScene(e protocol.SceneStart) {
	// Events that are posted side by side can overtake the start of their scene.
	s := latest(r.cast.named[e.Name], func(s *Scene) bool {
		return !s.Started && (!s.Ended || s.TeamIndex == e.TeamIndex && e.Timestamp <= s.Start+s.Duration)
	})
	if s == nil {
		s = r.newScene(e.Name)
	}
	s.Started, s.File, s.Start, s.TeamIndex = true, e.File, e.Timestamp, e.TeamIndex
	if !r.brief {
		s.Actors, s.Team = e.Actors, e.Team
	}
	if !s.Ended && r.end == nil {
		r.cast.open = push(r.cast.open, s)
	}
	r.recount(s)
}

// startOf is when something began. It stays finite, as JSON needs, whatever a producer's numbers are.
func startOf(end, duration float64) float64 {
	return min(max(end-duration, -math.MaxFloat64), math.MaxFloat64)
}

func (r *Run) endScene(e protocol.SceneEnd) {
	namesakes := r.cast.named[e.Name]
	s := latest(namesakes, func(s *Scene) bool { return !s.Ended && s.TeamIndex == e.TeamIndex })
	if s == nil {
		s = latest(namesakes, func(s *Scene) bool { return !s.Ended })
	}
	if s == nil {
		s = r.newScene(e.Name)
	}
	s.Ended, s.Reported, s.Duration, s.TeamIndex = true, e.Status, e.Duration, e.TeamIndex
	if !s.Started {
		s.Start = startOf(e.Timestamp, e.Duration)
	}
	if !r.brief {
		s.Error, s.Team = e.Error, e.Team
	}
	r.cast.open = slices.DeleteFunc(r.cast.open, func(open *Scene) bool { return open == s })
	r.recount(s)
}
