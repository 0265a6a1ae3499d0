package dashboard

import (
	"slices"

	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/runstate"
	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// A row of the list of scenes needs no more of a text than fits on a wide screen.
	excerptBytes = 300
	// shownFailures bounds each of a scene's lists of failures. The rest are in its tables.
	shownFailures = 10
	// noVerdict is the status of what happened outside all scenes, unless an assertion failed there.
	noVerdict runstate.Status = "swarm"
)

func newChannelFrame(history *board.History, owner protocol.Owner, stalled error) channelFrame {
	frame := channelFrame{Kind: kindChannel, Page: history.Page(board.Query{Limit: listedRuns}), Teams: owner.Teams}
	if len(frame.Teams) == 0 {
		frame.Teams = history.Teams()
	}
	if owner.Claim != "" {
		frame.Box = protocol.Owner{Channel: owner.Channel, Name: owner.Name, Connected: owner.Connected}
	}
	if stalled != nil {
		frame.Stalled = stalled.Error()
	}
	return frame
}

func (f *fold) runFrame() any {
	if f.problem != nil {
		return problemFrame{kindRun, f.id, *f.problem}
	}
	run := f.state.Run
	frame := runFrame{Kind: kindRun, ID: f.id, Summary: run.Summary(), Counts: run.Counts(), Began: f.state.Began, First: run.First, Last: run.Last,
		Scenes: len(run.Scenes), Suggested: f.suggest(), Gaps: run.Gaps, Unknown: run.Unknown, Invalid: run.Invalid}
	frame.Status, frame.Flaky, frame.Claim, frame.Teams = f.status, frame.CountIn(f.flaky), "", nil
	// A swarm has no run:start and no scenes, or else follows the last scene of a run that has ended.
	if n := len(run.Scenes); n == 0 {
		frame.Swarm = !frame.Started && steps(&run.Outside) > 0
	} else {
		frame.Swarm = frame.Duration > 0 && len(run.Outside.Actions) > 0 && run.Outside.Version > run.Scenes[n-1].Version
	}
	return frame
}

// suggest returns the first scene that failed, or else the one that is under
// way or was cut off, or else the first.
func (f *fold) suggest() *int {
	run := f.state.Run
	failed := slices.IndexFunc(run.Scenes, func(s *runstate.Scene) bool { return s.Verdict() == runstate.Failed })
	switch {
	case failed >= 0:
		return new(failed + 1)
	case steps(&run.Outside) > 0 && (len(run.Scenes) == 0 || run.Outside.FailedAssertions > 0):
		return new(outside)
	case len(run.Scenes) == 0:
		return nil
	case f.status != runstate.Passed:
		return new(len(run.Scenes))
	}
	return new(1)
}

func steps(a *runstate.Activity) int { return len(a.Actions) + len(a.Assertions) + len(a.Warnings) }

func (f *fold) verdict(s *runstate.Scene) runstate.Status {
	if s.Index+1 == outside && s.Verdict() != runstate.Failed {
		return noVerdict
	}
	return s.VerdictIn(f.status)
}

func (f *fold) sceneRow(s *runstate.Scene) sceneRow {
	row := sceneRow{I: s.Index + 1, Key: s.Key(), Name: runstate.Clip(s.Name, excerptBytes), File: runstate.Clip(s.File, excerptBytes),
		Team: runstate.Clip(s.Team.Name, excerptBytes), Status: f.verdict(s), Duration: s.Duration, Steps: steps(&s.Activity), Excerpt: s.Error}
	if row.Excerpt == "" && s.FailedAssertions > 0 {
		row.Excerpt = s.Assertions[slices.IndexFunc(s.Assertions, func(a runstate.Assertion) bool { return !a.Result })].Description
	}
	row.Flaky, row.Excerpt = f.flaky[row.Key], runstate.Clip(row.Excerpt, excerptBytes)
	return row
}

func (f *fold) sceneFrame(s *runstate.Scene) sceneFrame {
	frame := sceneFrame{Kind: kindScene, sceneRow: f.sceneRow(s), Start: s.Start, Actors: s.Actors, Tags: s.Team.Tags,
		Reported: s.Reported, Error: s.Error, History: f.past.scenes()[s.Key()]}
	frame.Name, frame.File = s.Name, s.File
	switch {
	case frame.I != outside:
	case len(s.Actions) > 0:
		frame.Start = s.Actions[0].Start
	default:
		frame.Start = f.state.Run.First
	}
	for _, a := range s.Assertions {
		if !a.Result {
			if frame.FailedSteps++; len(frame.Failures) < shownFailures {
				frame.Failures = append(frame.Failures, a)
			}
		}
	}
	for _, a := range s.Actions {
		if a.Error != "" {
			if frame.FailedSteps++; len(frame.FailedActions) < shownFailures {
				frame.FailedActions = append(frame.FailedActions, a)
			}
		}
	}
	return frame
}
