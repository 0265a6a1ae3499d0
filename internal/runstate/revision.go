package runstate

import "slices"

// Flaky returns the scenes that both failed and passed in the given runs, which
// must be of one revision.
func Flaky(runs ...*Summary) map[Key]bool {
	failed, flaky := map[Key]bool{}, map[Key]bool{}
	for _, run := range runs {
		for _, r := range run.Results {
			if r.Failed {
				failed[r.Key] = true
			}
		}
	}
	if len(failed) == 0 {
		return nil
	}
	for _, run := range runs {
		for _, r := range run.Results {
			if r.Passed && failed[r.Key] {
				flaky[r.Key] = true
			}
		}
	}
	return flaky
}

// CountIn counts the run's scenes that are in a set.
func (s *Summary) CountIn(scenes map[Key]bool) (n int) {
	if len(scenes) == 0 {
		return 0
	}
	for _, r := range s.Results {
		if scenes[r.Key] {
			n++
		}
	}
	return n
}

// A Commit is the verdict on one revision, over all of its runs.
type Commit struct {
	// Status is Running or Paused while the last run is. It is Cancelled or
	// Abandoned if nothing failed but the last full run was cut short, and
	// Running, with Incomplete set, if there were only partial runs.
	Status     Status `json:"status"`
	Incomplete bool   `json:"incomplete,omitzero"`
	// Passing and Failing count scenes by their latest results.
	Passing int `json:"passing"`
	Failing int `json:"failing"`
	Flaky   int `json:"flaky"`
	// Run is the index of the run that best shows why.
	Run int `json:"-"`
}

// Judge gives the verdict on a revision from its runs, oldest first; there must
// be one at least. It passes when every scene's latest result does. Only a full
// run says which scenes there are, so partial runs alone never pass.
func Judge(runs []*Summary) Commit {
	type outcome struct {
		failed bool
		run    int
	}
	latest := map[Key]outcome{}
	// full is the last full run, and unexplained the last with a failure that no partial run can undo.
	full, unexplained, covered := -1, -1, false
	for i, run := range runs {
		ended := run.Status == Passed || run.Status == Failed
		if !run.Partial && run.Started {
			if full = i; ended {
				clear(latest)
				covered, unexplained = true, -1
			}
		}
		if run.Unexplained {
			unexplained = i
		}
		// Without a run:end, what was lost may have been a failed assertion.
		trusted := run.Missing == 0 || ended || run.Status == Cancelled
		for _, r := range run.Results {
			if r.Failed || trusted {
				latest[r.Key] = outcome{r.Failed, i}
			}
		}
	}
	c := Commit{Flaky: len(Flaky(runs...)), Run: len(runs) - 1}
	blamed := unexplained
	for _, o := range latest {
		if o.failed {
			c.Failing, blamed = c.Failing+1, max(blamed, o.run)
		} else {
			c.Passing++
		}
	}
	switch last := runs[c.Run]; {
	case last.Status.Active():
		c.Status = last.Status
	case blamed >= 0:
		c.Status, c.Run = Failed, blamed
	case covered || full >= 0 && runs[full].SceneCount > 0 && c.Passing >= runs[full].SceneCount && last.Status == Passed:
		c.Status = Passed
	case full >= 0 && runs[full].Status == Cancelled:
		c.Status, c.Run = Cancelled, full
	case full >= 0:
		c.Status, c.Run = Abandoned, full
	case slices.Contains([]Status{Cancelled, Abandoned}, last.Status):
		c.Status = last.Status
	default:
		c.Status, c.Incomplete = Running, true
	}
	return c
}
