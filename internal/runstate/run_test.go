package runstate_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/scenerelay/scenerelay/internal/runstate"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

// fold also checks that a brief run agrees after every event.
func fold(t *testing.T, events ...string) *runstate.Run {
	t.Helper()
	full, brief := runstate.NewRun(), runstate.NewBrief()
	for i, event := range events {
		full.Add([]byte(event))
		brief.Add([]byte(event))
		if a, b := full.Summary(), brief.Summary(); !reflect.DeepEqual(a, b) {
			t.Fatalf("after event %d, %s\n the full run says %+v\nthe brief run says %+v", i, event, a, b)
		}
	}
	return full
}

func play(t *testing.T, s *testkit.Script) *runstate.Run {
	t.Helper()
	return fold(t, testkit.Payloads(s.Take())...)
}

func recorded(t *testing.T, name string) *runstate.Run {
	t.Helper()
	var events []string
	for _, r := range testkit.Recorded(name) {
		events = append(events, string(r.Named("1").Payload))
	}
	return fold(t, events...)
}

func event(typ string, at int, fields string) string {
	return fmt.Sprintf(`{"type":%q,"timestamp":%d,"runId":"r"%s}`, typ, at, fields)
}

func start(name string, team int) string {
	return event("scene:start", 10, fmt.Sprintf(`,"name":%q,"file":"f","actors":[],"teamIndex":%d,"team":{}`, name, team))
}

func end(name string, team int, status string) string {
	return event("scene:end", 20, fmt.Sprintf(`,"name":%q,"status":%q,"duration":10,"teamIndex":%d,"team":{}`, name, status, team))
}

func assertion(holds bool, origin string) string {
	return event("assertion", 15, fmt.Sprintf(`,"description":"d","result":%t%s`, holds, origin))
}

func runEnd(scenes, completed, failed, failedAssertions int, rest string) string { //nolint:unparam // it mirrors the summary
	return event("run:end", 30, fmt.Sprintf(`,"duration":30,"summary":{"scenes":%d,"completed":%d,"failed":%d,`+
		`"assertions":{"total":9,"passed":0,"failed":%d},"warnings":0,"consoleErrors":0}%s`, scenes, completed, failed, failedAssertions, rest))
}

var (
	runStart = event("run:start", 1, `,"sceneCount":2`)
	died     = event("relay:exit", 25, `,"status":137`)
)

func verdicts(r *runstate.Run) (all []string) {
	for _, s := range r.Scenes {
		all = append(all, fmt.Sprintf("%s %s %d", s.Name, s.VerdictIn(r.Status()), len(s.Assertions)))
	}
	return all
}

func TestPlainRecordingInDetail(t *testing.T) {
	r := recorded(t, "plain.batches.jsonl")
	s := r.Summary()
	if want := []string{"coupon on a cheap cart", "gift wrap is offered", "refund goes through"}; s.Status != runstate.Failed || !slices.Equal(s.Failures, want) || s.Unexplained {
		t.Errorf("summary is %+v", s)
	}
	coupon, wrap := r.Scenes[3], r.Scenes[5]
	if report := coupon.Report(runstate.Failed, nil); coupon.Reported != "completed" || report.Status != "failed" || len(report.Faults()) != 1 {
		t.Errorf("the scene with a failed assertion is %+v", report)
	}
	last := wrap.Actions[len(wrap.Actions)-1]
	if last.Actor != "buyer" || last.Target != "gift-wrap" || last.Duration != 4005 || last.Start != 1798893818873 || last.Error == "" {
		t.Errorf("the failed action is %+v", last)
	}
	for _, scene := range r.Scenes {
		if slices.ContainsFunc(scene.Actions, func(a runstate.Action) bool { return a.Open }) {
			t.Errorf("%s has an open action", scene.Name)
		}
	}
}

func TestSwarmsLieOutsideScenes(t *testing.T) {
	if r := recorded(t, "swarm.batches.jsonl"); r.Summary().Started || len(r.Scenes) != 0 || len(r.Outside.Actions) == 0 {
		t.Errorf("a swarm has %d scenes and %d actions", len(r.Scenes), len(r.Outside.Actions))
	}
	if r := recorded(t, "swarm-auto.batches.jsonl"); r.Summary().Failing != 1 || r.Summary().Unexplained || r.Outside.FailedAssertions != 2 {
		t.Errorf("an automatic swarm gives %+v", r.Summary())
	}
}

func TestVerdicts(t *testing.T) {
	passing := []string{runStart, start("a", 0), end("a", 0, "completed")}
	for name, c := range map[string]struct {
		then         []string
		want         runstate.Status
		pct, failing int
		unexplained  bool
	}{
		"under way":                      {nil, runstate.Running, 50, 0, false},
		"paused":                         {[]string{event("run:paused", 21, "")}, runstate.Paused, 50, 0, false},
		"resumed":                        {[]string{event("run:paused", 21, ""), event("run:resumed", 22, "")}, runstate.Running, 50, 0, false},
		"passed":                         {[]string{runEnd(1, 1, 0, 0, "")}, runstate.Passed, 100, 0, false},
		"stopped while all passed":       {[]string{event("run:paused", 21, ""), runEnd(1, 1, 0, 0, `,"cancelled":true`)}, runstate.Cancelled, 50, 0, false},
		"an assertion never streamed":    {[]string{runEnd(1, 1, 0, 1, "")}, runstate.Failed, 100, 0, true},
		"a failed scene never streamed":  {[]string{runEnd(2, 1, 1, 0, "")}, runstate.Failed, 100, 1, true},
		"a scene not completed":          {[]string{runEnd(2, 1, 0, 0, "")}, runstate.Failed, 100, 1, true},
		"an assertion the summary lacks": {[]string{assertion(false, `,"scene":"a"`), runEnd(1, 1, 0, 0, "")}, runstate.Failed, 100, 1, false},
		"an assertion between scenes":    {[]string{assertion(false, ""), runEnd(1, 1, 0, 0, "")}, runstate.Failed, 100, 0, true},
		"a swarm after the end":          {[]string{runEnd(1, 1, 0, 0, ""), assertion(false, "")}, runstate.Passed, 100, 0, false},
		"the command died":               {[]string{died}, runstate.Abandoned, 50, 0, false},
		"a late event":                   {[]string{died, assertion(true, "")}, runstate.Running, 50, 0, false},
		"a late end":                     {[]string{died, runEnd(1, 1, 0, 0, "")}, runstate.Passed, 100, 0, false},
		"a broken end":                   {[]string{event("run:end", 30, "")}, runstate.Running, 50, 0, false},
		"a second type":                  {[]string{assertion(true, `,"type":"run:paused"`)}, runstate.Paused, 50, 0, false},
		"a second type, escaped":         {[]string{assertion(true, `,"typ\u0065":"run:paused"`)}, runstate.Paused, 50, 0, false},
		"a second result":                {[]string{assertion(true, `,"scene":"a","result":false`)}, runstate.Running, 50, 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := fold(t, slices.Concat(passing, c.then)...).Summary()
			if s.Status != c.want || s.Pct != c.pct || s.Failing != c.failing || s.Unexplained != c.unexplained {
				t.Errorf("got %+v", s)
			}
		})
	}
}

func TestAttribution(t *testing.T) {
	for name, c := range map[string]struct{ events, want []string }{
		"to the open scene": {[]string{start("a", 0), end("a", 0, "completed"), start("b", 0), assertion(false, "")},
			[]string{"a passed 0", "b failed 1"}},
		"by name, side by side": {[]string{start("a", 0), start("b", 1), assertion(false, `,"scene":"a"`), end("b", 1, "completed"), assertion(true, "")},
			[]string{"a failed 2", "b passed 0"}},
		"by team, among namesakes": {[]string{start("a", 0), start("a", 1), assertion(false, `,"scene":"a","teamIndex":0`), end("a", 1, "completed")},
			[]string{"a failed 1", "a passed 0"}},
		"after its scene ended": {[]string{start("a", 0), end("a", 0, "completed"), start("b", 0), assertion(false, `,"scene":"a"`)},
			[]string{"a failed 1", "b running 0"}},
		"before its scene began": {[]string{assertion(true, `,"scene":"a"`), assertion(false, `,"scene":"a"`), start("a", 0), runStart},
			[]string{"a failed 2"}},
		"an end before its start":   {[]string{end("a", 0, "timeout"), start("a", 0)}, []string{"a failed 0"}},
		"a scene of the wrong type": {[]string{start("a", 0), assertion(false, `,"scene":7`)}, []string{"a failed 1"}},
		"a scene that was cut off":  {[]string{start("a", 0), died}, []string{"a abandoned 0"}},
	} {
		t.Run(name, func(t *testing.T) {
			if got := verdicts(fold(t, c.events...)); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAnActionsEndMayOvertakeItsStart(t *testing.T) {
	step := `,"actor":"buyer","action":"click"`
	r := fold(t, event("action:end", 15, step+`,"duration":5`), event("action:start", 10, step), event("action:start", 15, step))
	if a := r.Outside.Actions; len(a) != 2 || a[0].Open || a[0].Start != 10 || !a[1].Open {
		t.Errorf("got %+v", a)
	}
}

func TestWhatIsSkippedIsCounted(t *testing.T) {
	r := fold(t, runStart, event("video:frame", 2, ""), event("video:frame", 3, ""), event("relay:newer", 3, ""), event("assertion", 4, ""),
		event("relay:gap", 5, `,"from":3,"to":6,"missing":4`), event("relay:gap", 6, `,"missing":1`))
	if want := map[string]int{"video:frame": 2, "relay:newer": 1}; !reflect.DeepEqual(r.Unknown, want) || r.Invalid != 1 {
		t.Errorf("unknown %v, invalid %d", r.Unknown, r.Invalid)
	}
	if r.Summary().Missing != 1 || !slices.Equal(r.Gaps, []runstate.Gap{{From: 3, To: 6}}) {
		t.Errorf("missing %d, gaps %v", r.Summary().Missing, r.Gaps)
	}
}

func TestOnlyTouchedScenesGetANewVersion(t *testing.T) {
	r := fold(t, start("a", 0), start("b", 0))
	seen := r.Version
	r.Add([]byte(assertion(true, `,"scene":"a"`)))
	if a, b := r.Scenes[0].Version, r.Scenes[1].Version; a <= seen || b > seen {
		t.Errorf("after version %d the scenes have %d and %d", seen, a, b)
	}
}

func TestAnyOrderOfEventsKeepsTheSummaryTrue(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var events []string
		for range 60 {
			name, team := string(rune('a'+random.IntN(3))), random.IntN(2)
			origin := []string{"", `,"scene":"` + name + `"`, fmt.Sprintf(`,"scene":%q,"teamIndex":%d`, name, team)}[random.IntN(3)]
			choices := []string{start(name, team), end(name, team, "completed"), assertion(true, origin),
				event("action:start", 12, `,"actor":"x","action":"y"`+origin),
				end(name, team, "failed"), assertion(false, origin), runStart, died, runEnd(1, 1, 0, 0, "")}
			events = append(events, choices[min(random.IntN(len(choices)), random.IntN(len(choices)))])
		}
		r := fold(t, events...)
		failing, done, failedKeys := 0, 0, map[runstate.Key]bool{}
		for _, s := range r.Scenes {
			if s.Ended {
				done++
			}
			if s.Verdict() == runstate.Failed {
				failing, failedKeys[s.Key()] = failing+1, true
			}
		}
		s := r.Summary()
		for _, result := range s.Results {
			if result.Failed != failedKeys[result.Key] {
				t.Fatalf("seed %d: the result %+v is not its scenes'", seed, result)
			}
		}
		if s.Failing != failing || s.Done != done || s.Status == runstate.Passed && failing > 0 {
			t.Fatalf("seed %d: %d failing and %d done, but the summary is %+v", seed, failing, done, s)
		}
	}
}

func TestJudge(t *testing.T) {
	full := func() *testkit.Script { return testkit.NewScript("r", 3) }
	partial := func() *testkit.Script { return testkit.NewScript("r", 1).Launch(protocol.Launch{Partial: true}) }
	unstreamed := func() *testkit.Script {
		s := full().Pass("a", "b", "c")
		return s.Add(protocol.RunEnd{Header: s.Next(), Summary: protocol.Summary{Scenes: 3, Completed: 3, Assertions: protocol.AssertionCounts{Failed: 1}}})
	}
	crashed := func(s *testkit.Script) *testkit.Script { return s.Add(protocol.Exit{Header: s.Next(), Status: 1}) }
	type runs = []*testkit.Script
	for name, c := range map[string]struct {
		runs runs
		want runstate.Commit
	}{
		"a full pass":          {runs{full().Pass("a", "b", "c").End()}, runstate.Commit{Status: runstate.Passed, Passing: 3}},
		"a partial pass alone": {runs{partial().Pass("a").End()}, runstate.Commit{Status: runstate.Running, Incomplete: true, Passing: 1}},
		"a replay of another scene": {runs{full().Pass("a", "b").Fail("c").End(), partial().Pass("a").End()},
			runstate.Commit{Status: runstate.Failed, Passing: 2, Failing: 1}},
		"a replay of one of two failures": {runs{full().Pass("a").Fail("b").Fail("c").End(), partial().Pass("b").End()},
			runstate.Commit{Status: runstate.Failed, Passing: 2, Failing: 1, Flaky: 1}},
		"a replay of the failure": {runs{full().Pass("a", "b").Fail("c").End(), partial().Pass("c").End()},
			runstate.Commit{Status: runstate.Passed, Passing: 3, Flaky: 1, Run: 1}},
		"a replay that fails": {runs{full().Pass("a", "b", "c").End(), partial().Fail("a").End()},
			runstate.Commit{Status: runstate.Failed, Passing: 2, Failing: 1, Flaky: 1, Run: 1}},
		"a replay under way": {runs{full().Pass("a", "b").Fail("c").End(), partial()}, runstate.Commit{Status: runstate.Running, Passing: 2, Failing: 1, Run: 1}},
		"a stopped run":      {runs{full().Pass("a", "b", "c").Cancel()}, runstate.Commit{Status: runstate.Cancelled, Passing: 3}},
		"a stopped run and some of the rest": {runs{full().Pass("a").Cancel(), partial().Pass("b").End()},
			runstate.Commit{Status: runstate.Cancelled, Passing: 2}},
		"a stopped run and all of the rest": {runs{full().Pass("a").Cancel(), partial().Pass("b", "c").End()},
			runstate.Commit{Status: runstate.Passed, Passing: 3, Run: 1}},
		"a stopped replay of a pass": {runs{full().Pass("a", "b", "c").End(), full().Pass("a").Cancel()}, runstate.Commit{Status: runstate.Passed, Passing: 3, Run: 1}},
		"a crash":                    {runs{crashed(full().Pass("a"))}, runstate.Commit{Status: runstate.Abandoned, Passing: 1}},
		"a failure of no scene, replayed in part": {runs{unstreamed(), partial().Pass("a", "b", "c").End()}, runstate.Commit{Status: runstate.Failed, Passing: 3}},
		"a failure of no scene, replayed in full": {runs{unstreamed(), full().Pass("a", "b", "c").End()}, runstate.Commit{Status: runstate.Passed, Passing: 3, Run: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			var summaries []*runstate.Summary
			for _, s := range c.runs {
				summaries = append(summaries, new(play(t, s).Summary()))
			}
			if got := runstate.Judge(summaries); got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestClipCutsBetweenCharacters(t *testing.T) {
	if got := runstate.Clip(strings.Repeat("é", 10), 10); got != "ééé…" {
		t.Errorf("got %q", got)
	}
}
