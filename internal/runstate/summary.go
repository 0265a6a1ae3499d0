package runstate

import (
	"strings"
	"unicode/utf8"

	"github.com/scenerelay/scenerelay/protocol"
)

// A Status is how a run, a scene or a commit stands.
type Status string

// The statuses.
const (
	Running   Status = "running"
	Paused    Status = "paused"
	Passed    Status = "passed"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
	Abandoned Status = "abandoned"
)

// Active reports whether more is expected of a run.
func (s Status) Active() bool { return s == Running || s == Paused }

// Limits that keep a summary small, whatever its run holds.
const (
	maxFailures  = 5
	maxTeams     = 100
	maxNameBytes = 200
)

// A Summary is the small part of a run's state: what lists, tiles and commit
// statuses need. It shares no memory with its run that the run will change.
type Summary struct {
	// Status is Abandoned only if the command died. Silence takes a clock to tell.
	Status Status `json:"status"`
	// Pct is the share of the scenes that have ended, from 0 to 100.
	Pct     int `json:"pct"`
	Failing int `json:"failing"`
	// SceneCount is how many scenes the run set out to play, and Done how many have ended.
	SceneCount int `json:"sceneCount"`
	Done       int `json:"done"`
	// Duration is the producer's, in milliseconds, once the run has ended.
	Duration int `json:"duration,omitzero"`
	// Started is false until run:start has come, which for a swarm is never.
	Started bool `json:"started"`
	// Failures names the first few failing scenes.
	Failures []string `json:"failures,omitempty"`
	// Unexplained marks a failure that no scene in Results accounts for.
	Unexplained bool `json:"unexplained,omitzero"`
	// Missing counts the events that the producer numbered and the log lacks.
	Missing int `json:"missing,omitzero"`

	// These are from the box's [protocol.Launch], if the run had a box.
	Box      string   `json:"box,omitzero"`
	Claim    string   `json:"claim,omitzero"`
	Revision string   `json:"revision,omitzero"`
	Partial  bool     `json:"partial,omitzero"`
	File     string   `json:"file,omitzero"`
	Team     string   `json:"team,omitzero"`
	Teams    []string `json:"teams,omitempty"`
	// Died says how the command ended, if it did so before the run.
	Died string `json:"died,omitzero"`

	Results Results `json:"-"`
}

// Status is the run's status, as in its summary.
func (r *Run) Status() Status {
	switch end := r.end; {
	case end == nil && r.facts.Died != "":
		return Abandoned
	case end == nil && r.paused:
		return Paused
	case end == nil:
		return Running
	case end.Cancelled != nil && *end.Cancelled:
		return Cancelled
	case end.Summary.Failed != 0 || end.Summary.Completed != end.Summary.Scenes || end.Summary.Assertions.Failed != 0,
		r.tally.failing > 0 || r.tally.strayFailures > 0:
		return Failed
	}
	return Passed
}

// Summary takes time in proportion to the run's distinct scenes.
func (r *Run) Summary() Summary {
	s, t := r.facts, &r.tally
	s.Status, s.Failing, s.Done, s.Failures, s.Results = r.Status(), t.failing, t.ended, t.failures, t.results()
	s.Unexplained = t.strayFailures > 0 || t.overflowed && t.failing > 0
	if s.SceneCount > 0 {
		s.Pct = int(min(100*int64(s.Done)/int64(s.SceneCount), 100))
	}
	if r.end == nil {
		return s
	}
	// The producer's count includes what was lost on the way, or never streamed.
	own := r.end.Summary
	incomplete := whole(max(own.Failed, own.Scenes-own.Completed))
	s.Failing, s.Duration, s.Died = max(s.Failing, incomplete), whole(r.end.Duration), ""
	s.Unexplained = s.Unexplained || incomplete > t.incomplete || whole(own.Assertions.Failed) > t.failedAssertions ||
		s.Status == Failed && t.failing == 0
	if s.Status != Cancelled {
		s.Pct = 100
	}
	return s
}

// Counts is the producer's own summary once the run has ended, and until then
// the same counts of what has come.
func (r *Run) Counts() protocol.Summary {
	if r.end != nil {
		return r.end.Summary
	}
	t := &r.tally
	c := protocol.Summary{Scenes: float64(len(r.Scenes)), Completed: float64(t.ended - t.incomplete), Failed: float64(t.incomplete)}
	add := func(a *Activity) {
		c.Assertions.Total += float64(len(a.Assertions))
		c.Assertions.Failed += float64(a.FailedAssertions)
		c.Warnings += float64(len(a.Warnings))
	}
	add(&r.Outside)
	for _, s := range r.Scenes {
		add(&s.Activity)
	}
	c.Assertions.Passed = c.Assertions.Total - c.Assertions.Failed
	return c
}

// Clip cuts text to at most limit bytes, between characters, and marks the cut.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	const mark = "…"
	end := limit - len(mark)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return strings.Clone(text[:end]) + mark
}

// Claim is the summary's, without the cost of making one.
func (r *Run) Claim() string { return r.facts.Claim }
