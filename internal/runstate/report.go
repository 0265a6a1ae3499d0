package runstate

import "github.com/scenerelay/scenerelay/protocol"

// A SceneReport is a scene in the stock dashboard's shape, with additions.
type SceneReport struct {
	Name string `json:"name"`
	File string `json:"file"`
	// Status is the producer's word, except that a scene with a failed assertion
	// is "failed", and one that has not ended has its Verdict.
	Status    string        `json:"status"`
	Verdict   Status        `json:"verdict"`
	Flaky     bool          `json:"flaky,omitzero"`
	Start     float64       `json:"start"`
	Duration  float64       `json:"duration"`
	Error     string        `json:"error,omitzero"`
	Team      protocol.Team `json:"team"`
	TeamIndex float64       `json:"teamIndex"`
	Actors    []string      `json:"actors"`
	ActivityReport
}

// An ActivityReport is an [Activity] in the stock dashboard's shape.
type ActivityReport struct {
	Assertions []Assertion `json:"assertions"`
	Timeline   []Action    `json:"timeline"`
	Warnings   []Warning   `json:"warnings"`
}

// Report shares its lists with a.
func (a *Activity) Report() ActivityReport {
	return ActivityReport{a.Assertions, a.Actions, a.Warnings}
}

// Report describes the scene in a run that has the given status and flaky scenes.
func (s *Scene) Report(run Status, flaky map[Key]bool) SceneReport {
	verdict, status := s.VerdictIn(run), s.Reported
	if !s.Ended || status == completed && verdict == Failed {
		status = string(verdict)
	}
	return SceneReport{s.Name, s.File, status, verdict, len(flaky) > 0 && flaky[s.Key()], s.Start, s.Duration, s.Error,
		s.Team, s.TeamIndex, s.Actors, s.Activity.Report()}
}

// Faults returns why a scene failed: its error, and each assertion that did not hold.
func (s *SceneReport) Faults() (faults []string) {
	if s.Error != "" {
		faults = append(faults, s.Error)
	}
	if faults = append(faults, s.ActivityReport.Faults()...); len(faults) == 0 && s.Verdict == Failed {
		faults = append(faults, "the scene ended with the status "+s.Status)
	}
	return faults
}

// Faults describes each assertion that did not hold.
func (a *ActivityReport) Faults() (faults []string) {
	for _, assertion := range a.Assertions {
		if assertion.Result {
			continue
		}
		fault := "assertion failed: " + assertion.Description
		if assertion.Actor != "" {
			fault += " (" + assertion.Actor + ")"
		}
		faults = append(faults, fault)
	}
	return faults
}
