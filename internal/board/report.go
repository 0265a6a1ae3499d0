package board

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/scenerelay/scenerelay/internal/runstate"
	"github.com/scenerelay/scenerelay/protocol"
)

// A Report is all of one run, in the stock dashboard's shape with additions.
type Report struct {
	Run
	Counts protocol.Summary       `json:"summary"`
	Scenes []runstate.SceneReport `json:"scenes"`
	// Outside is what happened in no scene.
	Outside runstate.ActivityReport `json:"outside"`
	Gaps    []runstate.Gap          `json:"gaps,omitempty"`
	Unknown map[string]int          `json:"unknown,omitempty"`
	Invalid int                     `json:"invalid,omitzero"`
}

func newReport(run Run, detail *runstate.Run, flaky map[runstate.Key]bool) *Report {
	r := &Report{Run: run, Counts: detail.Counts(), Scenes: make([]runstate.SceneReport, len(detail.Scenes)),
		Outside: detail.Outside.Report(), Gaps: detail.Gaps, Unknown: detail.Unknown, Invalid: detail.Invalid}
	for i, s := range detail.Scenes {
		r.Scenes[i] = s.Report(run.Status, flaky)
	}
	return r
}

// KeepFailures drops all but the failed scenes and assertions, to make a large report small.
func (r *Report) KeepFailures() {
	r.Scenes = slices.DeleteFunc(r.Scenes, func(s runstate.SceneReport) bool { return s.Verdict != runstate.Failed })
	trim := func(a *runstate.ActivityReport) {
		*a = runstate.ActivityReport{Assertions: slices.DeleteFunc(a.Assertions, func(a runstate.Assertion) bool { return a.Result })}
	}
	trim(&r.Outside)
	for i := range r.Scenes {
		trim(&r.Scenes[i].ActivityReport)
	}
}

// Describe says in a few words how a run stands. It may hold a producer's text.
func (r Run) Describe() string {
	scenes := fmt.Sprintf("%d of %d scenes", r.Done, max(r.SceneCount, r.Done))
	var parts []string
	switch {
	case !r.Started && r.Done == 0 && r.Died == "":
		parts = append(parts, "no scenes reported")
	case r.Status == runstate.Passed:
		parts = append(parts, scenes)
	case r.Status == runstate.Failed && r.Failing == 0:
		parts = append(parts, "an assertion failed that no scene accounts for")
	case r.Status == runstate.Failed:
		parts = append(parts, fmt.Sprintf("%d of %d scenes failed", r.Failing, max(r.SceneCount, r.Done, r.Failing)))
	case r.Started || r.Done > 0:
		if parts = append(parts, scenes+" done"); r.Failing > 0 {
			parts = append(parts, fmt.Sprintf("%d failing", r.Failing))
		}
	}
	if r.Flaky > 0 {
		parts = append(parts, fmt.Sprintf("%d flaky", r.Flaky))
	}
	if r.Missing > 0 {
		parts = append(parts, fmt.Sprintf("events lost: %d", r.Missing))
	}
	if r.Silent {
		parts = append(parts, "then it went silent")
	} else if r.Died != "" {
		parts = append(parts, r.Died)
	}
	return strings.Join(parts, ", ")
}

// Link returns the address of a run's page, or with no run its channel's, on the relay at base.
func Link(base, channel, run string) string {
	link := strings.TrimRight(base, "/") + "/c/" + url.PathEscape(channel) + "/"
	if run != "" {
		link += "?run=" + url.QueryEscape(run)
	}
	return link
}
