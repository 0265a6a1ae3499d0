//go:build unix

package box_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/scenerelay/scenerelay/internal/box"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

const handled = `{"ok":true,"outcome":"handled"}`

func TestCommandsReachTheFileOnlyDuringARun(t *testing.T) {
	eachLink(t, func(t *testing.T, s site) {
		b := startBox(t, box.Options{Link: s.link(), Name: "ci", Revision: "abc"})
		s.awaitOwner(t, "ci")
		s.expect(t, "pause", "", `"reason":"starting"`)
		l := b.run(t, 1, "r")
		s.expect(t, "pause", "", handled)
		s.expect(t, "commands", `{"command":{"type":"run:resume"},"runId":"another"}`, handled)
		s.expect(t, "stop", "", handled)
		testkit.Post(t, l.URL, testkit.RunEnd("r"))
		s.expect(t, "stop", "", `"reason":"no_run"`)
		if got, want := l.Commands(), `{"type":"run:pause"}`+"\n"+`{"type":"run:resume"}`+"\n"+`{"type":"run:stop"}`+"\n"; got != want {
			t.Errorf("the command file holds %q", got)
		}
		b.Exit(7)
		b.expectExit(t, 7)
		events := stored(t, s.Hub, "c")
		if got := types(events); got != "run:start relay:launch run:end" {
			t.Fatalf("the log holds %s", got)
		}
		if launch := factAt[protocol.Launch](events, 1); launch.Revision != "abc" || launch.Box != "ci" || launch.Partial || launch.RunID != "r" {
			t.Errorf("the launch is %+v", launch)
		}
		testkit.Eventually(t, "the relay knows that the box has gone", func() bool {
			o, err := s.Hub.Owner(t.Context(), "c")
			return err == nil && !o.Connected
		})
		s.expect(t, "replay", "", `"outcome":"no_owner"`)
	})
}

func TestReplayEndsTheRunAndRelaunchesNarrowed(t *testing.T) {
	eachLink(t, func(t *testing.T, s site) {
		b := startBox(t, box.Options{Link: s.link()})
		first := b.run(t, 1, "r1")
		s.awaitOwner(t, "")
		s.expect(t, "replay", `{"file":"sub/a b; $(x).spec.md","team":"Équipe *"}`, handled)
		if got := first.Commands(); !strings.Contains(got, "run:stop") {
			t.Fatalf("the command file holds %q", got)
		}
		testkit.Post(t, first.URL, testkit.RunEnd("r1")) // and it lingers, as the CLI does
		second := b.run(t, 2, "r2")
		if second.Args != "scenetest/scenes/sub/a b; $(x).spec.md|--team|Équipe *" || second.Commands() != "" {
			t.Errorf("the replay is %+v, with the commands %q", second, second.Commands())
		}
		b.Exit(3)
		b.expectExit(t, 3)
		events := stored(t, s.Hub, "c")
		if got := types(events); got != "run:start relay:launch run:end run:start relay:launch relay:exit" {
			t.Fatalf("the log holds %s", got)
		}
		if launch := factAt[protocol.Launch](events, 4); !launch.Partial || launch.Team != "Équipe *" || launch.File == "" {
			t.Errorf("the launch is %+v", launch)
		}
		if exit := factAt[protocol.Exit](events, 5); exit.Status != 3 || exit.Cause != "" || exit.RunID != "r2" {
			t.Errorf("the exit is %+v", exit)
		}
	})
}

func TestReplayKillsTheWholeGroupOfARunThatHangs(t *testing.T) {
	s := oneRelay(t)
	// The pipe ends only when the process that the command left behind has died.
	fifo := filepath.Join(t.TempDir(), "fifo")
	testkit.Must(0, syscall.Mkfifo(fifo, 0o600))
	b := startBox(t, box.Options{Link: s.link(), Grace: 100 * time.Millisecond}, `trap '' TERM INT`, `[ $# = 0 ] && sleep 600 >'`+fifo+`' &`)
	leftover := testkit.Must(os.Open(fifo))
	defer leftover.Close()
	b.run(t, 1, "r")
	s.awaitOwner(t, "")
	s.expect(t, "replay", `{"team":"t"}`, handled)
	b.run(t, 2, "r") // the same id, numbers and bytes, but another run
	_, _ = leftover.Read(make([]byte, 1))
	b.Exit(0)
	b.expectExit(t, 0)
	events := stored(t, s.Hub, "c")
	if got := types(events); got != "run:start relay:launch relay:exit run:start relay:launch relay:exit" {
		t.Fatalf("the log holds %s", got)
	}
	if exit := factAt[protocol.Exit](events, 2); exit.Status != 137 || exit.Cause != protocol.CauseReplay {
		t.Errorf("the exit is %+v", exit)
	}
}

func TestStopCallsOffAReplayThatIsWaitingForTheRun(t *testing.T) {
	s := oneRelay(t)
	b := startBox(t, box.Options{Link: s.link()})
	l := b.run(t, 1, "r")
	s.awaitOwner(t, "")
	s.expect(t, "replay", "", handled)
	s.expect(t, "stop", "", handled)
	testkit.Post(t, l.URL, testkit.RunEnd("r"))
	b.expectExit(t, 0)
}

func TestReplayRefusesWhatIsNotASceneOrATeam(t *testing.T) {
	s := oneRelay(t)
	outside := testkit.WriteFile(t, "secret.spec.md", "")
	scenes := filepath.Dir(testkit.WriteFile(t, "ok.spec.md", ""))
	testkit.Must(0, os.Symlink(outside, filepath.Join(scenes, "link.spec.md")))
	b := startBox(t, box.Options{Link: s.link(), Scenes: scenes, Teams: []string{"english"}})
	l := b.run(t, 1, "r")
	s.awaitOwner(t, "")
	for _, file := range []string{"../x.spec.md", "a/../../x", `..\\x`, outside, "--config=x", "-x", "link.spec.md", "missing.spec.md", ".", `a\nb`, `a\u0000`} {
		s.expect(t, "replay", `{"file":"`+file+`"}`, `"reason":"bad_file"`)
	}
	for _, team := range []string{"--swarm", " -x", `a\nb`, "french"} {
		s.expect(t, "replay", `{"team":"`+team+`"}`, `"reason":"bad_team"`)
	}
	if got := l.Commands(); got != "" {
		t.Errorf("a refused replay wrote %q", got)
	}
	s.expect(t, "replay", `{"file":"./ok.spec.md","team":"english"}`, handled)
}

func TestStayingBoxExitsOnceIdle(t *testing.T) {
	b := startBox(t, box.Options{Link: oneRelay(t).link(), Stay: time.Millisecond}, "exit 4")
	b.expectExit(t, 4)
	b.log.Await(t, "staying for a replay")
}

func TestStayingBoxReplaysAndAPartialPassHidesNoFailure(t *testing.T) {
	s := oneRelay(t)
	b := startBox(t, box.Options{Link: s.link(), Stay: time.Hour})
	viewer := testkit.View(t, s.URL+"/c/c/events")
	b.run(t, 1, "r1")
	b.Exit(1)
	viewer.Until(t, "relay:exit")
	s.expect(t, "replay", `{"file":"a.spec.md"}`, handled)
	b.run(t, 2, "r2")
	b.Exit(0)
	viewer.Until(t, "relay:exit")
	b.signals <- os.Interrupt
	b.expectExit(t, 1)
}

func TestAPartialPassHidesNoFailureOfTheRunThatItEnded(t *testing.T) {
	t.Parallel()
	for failed, want := range []int{0, 1} {
		t.Run(fmt.Sprint(failed, " failed"), func(t *testing.T) {
			s := oneRelay(t)
			b := startBox(t, box.Options{Link: s.link()})
			l := b.run(t, 1, "r1")
			s.awaitOwner(t, "")
			s.expect(t, "replay", `{"file":"a.spec.md"}`, handled)
			testkit.Post(t, l.URL, strings.Replace(testkit.RunEnd("r1"), `"passed":0,"failed":0`, fmt.Sprint(`"passed":0,"failed":`, failed), 1))
			b.run(t, 2, "r2")
			b.Exit(0)
			b.expectExit(t, want)
		})
	}
}

func TestCommandThatDiesBeforeAnyEventIsLoggedUnlessItSucceeded(t *testing.T) {
	s := oneRelay(t)
	startBox(t, box.Options{Link: s.link()}, "exit 0").expectExit(t, 0)
	startBox(t, box.Options{Link: s.link(), Revision: "abc"}, "kill -9 $$").expectExit(t, 137)
	events := stored(t, s.Hub, "c")
	if got := types(events); got != "relay:launch relay:exit" {
		t.Fatalf("the log holds %s", got)
	}
	if launch, exit := factAt[protocol.Launch](events, 0), factAt[protocol.Exit](events, 1); launch.Revision != "abc" || exit.Status != 137 || exit.RunID != launch.RunID {
		t.Errorf("the facts are %+v and %+v", launch, exit)
	}
}

func TestReplacedBoxFinishesItsRunAndNeverComesBack(t *testing.T) {
	eachLink(t, func(t *testing.T, s site) {
		old := startBox(t, box.Options{Link: s.link(), Stay: time.Hour, Name: "old"})
		oldRun := old.run(t, 1, "r1")
		s.awaitOwner(t, "old")
		newRun := startBox(t, box.Options{Link: socket(s.URL), Name: "new"}).run(t, 1, "r2")
		old.log.Await(t, "replaced by a later box")
		s.line.Cut()
		testkit.Post(t, oldRun.URL, testkit.RunEnd("r1"))
		testkit.Eventually(t, "the old box has reconnected", func() bool { return slices.Contains(stored(t, s.Hub, "c"), testkit.RunEnd("r1")) })
		s.expect(t, "pause", "", handled)
		if oldRun.Commands() != "" || newRun.Commands() == "" {
			t.Errorf("the old box got %q, and the new %q", oldRun.Commands(), newRun.Commands())
		}
		old.Exit(5)
		old.expectExit(t, 5)
		s.awaitOwner(t, "new")
	})
}

func TestReleasedBoxEndsItsRunAndDoesNotStay(t *testing.T) {
	eachLink(t, func(t *testing.T, s site) {
		b := startBox(t, box.Options{Link: s.link(), Stay: time.Hour})
		l := b.run(t, 1, "r")
		s.awaitOwner(t, "")
		testkit.Must(0, s.Hub.Release(testkit.Context(t), "c"))
		testkit.Eventually(t, "the run is told to stop", func() bool { return strings.Contains(l.Commands(), "run:stop") })
		testkit.Post(t, l.URL, testkit.RunEnd("r"))
		b.expectExit(t, 0)
	})
}

func TestTeamsAreLearnedFromScenes(t *testing.T) {
	eachLink(t, func(t *testing.T, s site) {
		l := startBox(t, box.Options{Link: s.link()}).out.Launch(t, 1)
		testkit.Post(t, l.URL, testkit.Batch(testkit.Recorded("plain.batches.jsonl")))
		testkit.Eventually(t, "the owner names its teams", func() bool {
			return strings.Contains(testkit.Call(t, http.MethodGet, s.URL+"/c/c/box", "").Body, `"teams":["english","Équipe française"]`)
		})
	})
}

func TestOnlyTheBoxsOwnCommandMayPostToIt(t *testing.T) {
	s := oneRelay(t)
	b := startBox(t, box.Options{Link: s.link()})
	l := b.run(t, 1, "r")
	prefix := strings.TrimSuffix(l.URL, "/events")
	root := prefix[:strings.LastIndex(prefix, "/")]
	for _, route := range []struct{ path, body string }{{"/events", testkit.Event("r", 1)}, {"/commands", `{"type":"run:stop"}`}} {
		for _, attempt := range [][]string{{root}, {root + "/guess"}, {prefix + "x"}, {prefix, "Origin", "http://page.example"},
			{prefix, "Sec-Fetch-Site", "cross-site"}, {prefix, "Host", "page.example"}, {prefix, "X-Forwarded-For", "192.0.2.1"}} {
			if reply := testkit.Call(t, http.MethodPost, attempt[0]+route.path, route.body, attempt[1:]...); reply.Status != http.StatusForbidden {
				t.Errorf("%q at %s gave %d", attempt, route.path, reply.Status)
			}
		}
	}
	testkit.Post(t, prefix+"/commands", `{"type":"run:pause"}`)
	if got := l.Commands(); got != fmt.Sprintln(`{"type":"run:pause"}`) {
		t.Errorf("the command file holds %q", got)
	}
	b.Exit(0)
	b.expectExit(t, 0)
	if got := types(stored(t, s.Hub, "c")); got != "run:start relay:launch relay:exit" {
		t.Errorf("the log holds %s", got)
	}
}
