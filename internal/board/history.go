package board

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/scenerelay/scenerelay/internal/runstate"
)

// A Run is one run as lists show it.
type Run struct {
	ID string `json:"id"`
	// Began and MTime are when its first and last events arrived, in milliseconds.
	Began int64 `json:"began"`
	MTime int64 `json:"mtime"`
	// Summary's Status is Abandoned also when Silent is true.
	runstate.Summary
	// Flaky counts its scenes that both failed and passed on its revision.
	Flaky  int  `json:"flaky"`
	Silent bool `json:"silent,omitzero"`

	// Record is what it was made from.
	Record *Record `json:"-"`
}

func newRun(id string, r *Record, silent bool) Run {
	run := Run{ID: id, Began: r.Began, MTime: r.Updated, Summary: r.Summary, Record: r}
	run.Claim, run.Teams = "", nil
	if silent && run.Status.Active() {
		run.Status, run.Silent = runstate.Abandoned, true
	}
	return run
}

// A History is a channel's runs at one moment. It is safe for concurrent use.
type History struct {
	runs []Run // newest first, without Flaky

	mu    sync.Mutex
	flaky map[string]map[runstate.Key]bool // by revision
}

func newHistory(runs []Run) *History {
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Compare(b.Record.First, a.Record.First) })
	return &History{runs: runs, flaky: map[string]map[runstate.Key]bool{}}
}

// Mirrored returns a channel's history as the coordinator last stored it, which
// is up to two seconds behind the log. It does no I/O.
func (b *Board) Mirrored(channel string) *History {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.channels[channel]; c != nil {
		return c.mirrored()
	}
	return newHistory(nil)
}

func (c *channel) mirrored() *History {
	if c.history == nil {
		runs := make([]Run, 0, len(c.records))
		for id, r := range c.records {
			runs = append(runs, newRun(id, r, r.Silent))
		}
		c.history = newHistory(runs)
	}
	return c.history
}

// Len counts the runs.
func (h *History) Len() int { return len(h.runs) }

// At returns a run by its place; 0 is the one that arrived last.
func (h *History) At(i int) Run {
	run := h.runs[i]
	run.Flaky = run.CountIn(h.FlakyScenes(run))
	return run
}

// Find returns the run with an id.
func (h *History) Find(id string) (Run, bool) {
	for i := range h.runs {
		if h.runs[i].ID == id {
			return h.At(i), true
		}
	}
	return Run{}, false
}

// A Query picks runs. Its zero fields do not narrow it.
type Query struct {
	Limit int
	// After is the Next of an earlier page.
	After uint64
	// ID picks one run, and Revision those of a commit.
	ID, Revision string
}

// A Page is some runs, newest first.
type Page struct {
	Runs []Run `json:"runs"`
	// Next is set if there are more.
	Next uint64 `json:"next,omitzero,string"`
	// Commit is the verdict on the query's Revision, if it has one and that has runs.
	Commit *Commit `json:"commit,omitzero"`
}

// Page returns the runs that q picks.
func (h *History) Page(q Query) Page {
	page := Page{Commit: h.Commit(q.Revision)}
	for i := range h.runs {
		switch run := &h.runs[i]; {
		case q.After != 0 && run.Record.First >= q.After, q.ID != "" && run.ID != q.ID,
			q.Revision != "" && !SameRevision(run.Revision, q.Revision):
		case q.Limit > 0 && len(page.Runs) == q.Limit:
			page.Next = page.Runs[q.Limit-1].Record.First
			return page
		default:
			page.Runs = append(page.Runs, h.At(i))
		}
	}
	return page
}

// leastAbbreviation is how short Git makes a commit's hash.
const leastAbbreviation = 7

// SameRevision reports whether two revisions are known and equal. A commit's
// hash also equals its abbreviations.
func SameRevision(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	hash := (len(b) == 40 || len(b) == 64) && len(a) >= leastAbbreviation && strings.EqualFold(a, b[:len(a)])
	return hash || a != "" && a == b
}

// onRevision returns the places and summaries of a revision's runs, oldest first.
func (h *History) onRevision(revision string) (places []int, summaries []*runstate.Summary) {
	for i := len(h.runs) - 1; i >= 0; i-- {
		if SameRevision(h.runs[i].Revision, revision) {
			places, summaries = append(places, i), append(summaries, &h.runs[i].Summary)
		}
	}
	return places, summaries
}

// FlakyScenes returns the scenes that both failed and passed on a run's
// revision, or if that is unknown, in the run itself. It must not be modified.
func (h *History) FlakyScenes(run Run) map[runstate.Key]bool {
	if run.Revision == "" {
		return runstate.Flaky(&run.Summary)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	flaky, known := h.flaky[run.Revision]
	if !known {
		_, summaries := h.onRevision(run.Revision)
		flaky = runstate.Flaky(summaries...)
		h.flaky[run.Revision] = flaky
	}
	return flaky
}

// A Commit is the verdict on a revision.
type Commit struct {
	runstate.Commit
	// Shown is the run that best shows why.
	Shown Run `json:"-"`
}

// Commit judges a revision. It returns nil if that has no runs.
func (h *History) Commit(revision string) *Commit {
	places, summaries := h.onRevision(revision)
	if len(places) == 0 {
		return nil
	}
	c := &Commit{Commit: runstate.Judge(summaries)}
	c.Shown = h.At(places[c.Run])
	return c
}

// Turn is a text that changes when a run begins, or changes its status, and so
// whenever a commit's verdict may have. Progress and the expiry of old runs leave it alone.
func (h *History) Turn() string {
	if len(h.runs) == 0 {
		return ""
	}
	var lastEnded, active uint64
	for i := range h.runs {
		if run := &h.runs[i]; !run.Status.Active() {
			lastEnded = max(lastEnded, run.Record.Seq)
		} else {
			active++
		}
	}
	latest := h.runs[0]
	return fmt.Sprintf("%d %d %s %d %d %s", latest.Record.Store, latest.Record.First, latest.Status, lastEnded, active, latest.Revision)
}

// A SceneResult is how a scene did in one run.
type SceneResult struct {
	Run      string          `json:"run"`
	Status   runstate.Status `json:"status"`
	Duration uint32          `json:"duration"`
}

// Scenes returns each scene's results in the latest runs, newest first.
func (h *History) Scenes(latest int) map[runstate.Key][]SceneResult {
	scenes := map[runstate.Key][]SceneResult{}
	for _, run := range h.runs[:min(latest, len(h.runs))] {
		for _, r := range run.Results {
			scenes[r.Key] = append(scenes[r.Key], SceneResult{run.ID, r.Verdict(), r.Duration})
		}
	}
	return scenes
}

// Teams returns the teams that a box last reported with a run.
func (h *History) Teams() []string {
	for i := range h.runs {
		if teams := h.runs[i].Record.Teams; len(teams) > 0 {
			return teams
		}
	}
	return nil
}
