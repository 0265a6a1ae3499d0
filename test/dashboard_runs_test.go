//go:build browser

package test

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
	"github.com/scenerelay/scenerelay/relay"
)

// A watchedRelay is a relay with a coordinator, and ways to give it runs.
type watchedRelay struct {
	*testkit.Relay
	t testing.TB
}

func startWatchedRelay(t testing.TB, o relay.NodeOptions) watchedRelay {
	if o.Coordinator == nil {
		o.Coordinator = &relay.CoordinatorOptions{}
	}
	return watchedRelay{testkit.StartRelay(t, o), t}
}

func (r watchedRelay) page(channel string) string {
	return r.URL + "/c/" + url.PathEscape(channel) + "/"
}

// store appends unnumbered events, in batches that the relay's queue can hold.
func (r watchedRelay) store(channel string, events ...string) {
	r.t.Helper()
	for batch := range slices.Chunk(events, 5000) {
		var records []protocol.Record
		for _, event := range batch {
			records = append(records, testkit.Must(protocol.NewRecord([]byte(event), protocol.NoSeq)))
		}
		testkit.Store(r.t, r.Hub, channel, records)
	}
}

// standIn connects a box that has no CLI. It refuses to replay as the team "nobody".
func (r watchedRelay) standIn(channel string, teams ...string) <-chan protocol.Command {
	r.t.Helper()
	commands := make(chan protocol.Command, 16)
	owned := testkit.Must(r.Hub.Own(testkit.Context(r.t), channel, protocol.Claim{Name: "ci-runner-3", Teams: teams},
		func(_ context.Context, c protocol.Command) error {
			if c.Team == "nobody" {
				return protocol.Refuse("unknown_team", "there is no such team")
			}
			commands <- c
			return nil
		}))
	r.t.Cleanup(func() { owned.Close() })
	return commands
}

// recordedRun returns a recording's events under another run's id, and as a box on a revision sends them.
func recordedRun(name, id, revision string) []string {
	records := testkit.Recorded(name + ".batches.jsonl")
	events := testkit.Payloads(records)
	for i := range events {
		events[i] = strings.Replace(events[i], `"runId":"`+records[0].RunID+`"`, `"runId":`+jsText(id), 1)
	}
	if revision == "" {
		return events
	}
	return slices.Insert(events, 1, string(testkit.Must(protocol.EncodeEvent(
		protocol.Launch{Timestamp: records[0].Timestamp, RunID: id, Revision: revision}))))
}

// mended makes the recording "plain" pass.
var mended = strings.NewReplacer(`"result":false`, `"result":true`, `"status":"failed"`, `"status":"completed"`, `"status":"timeout"`, `"status":"completed"`,
	`"error":`, `"was":`, `"completed":8,"failed":2`, `"completed":10,"failed":0`, `"passed":27,"failed":1`, `"passed":28,"failed":0`)

func passingRun(id, revision string) []string {
	return strings.Split(mended.Replace(strings.Join(recordedRun("plain", id, revision), "\n")), "\n")
}

// A runScript writes the events of a made-up run, on a clock that only it moves.
type runScript struct {
	id     string
	now    int
	events []string
}

func newRunScript(id string, scenes int) *runScript {
	s := &runScript{id: id, now: 1_800_000_000_000}
	return s.add("run:start", `"sceneCount":%d`, scenes)
}

func (s *runScript) add(typ, fields string, args ...any) *runScript {
	s.events = append(s.events, fmt.Sprintf(`{"type":%q,"timestamp":%d,"runId":%s,%s}`, typ, s.now, jsText(s.id), fmt.Sprintf(fields, args...)))
	return s
}

func (s *runScript) begin(scene string) *runScript {
	return s.add("scene:start", `"name":%s,"file":"made/up.spec.md","actors":[],"teamIndex":0,"team":{}`, jsText(scene))
}

func (s *runScript) act(actor, action, target string, ms int) *runScript {
	s.add("action:start", `"actor":%s,"action":%s,"target":%s`, jsText(actor), jsText(action), jsText(target))
	s.now += ms
	return s.add("action:end", `"actor":%s,"action":%s,"target":%s,"duration":%d`, jsText(actor), jsText(action), jsText(target), ms)
}

func (s *runScript) assert(actor, description string, held bool) *runScript {
	return s.add("assertion", `"actor":%s,"description":%s,"result":%t`, jsText(actor), jsText(description), held)
}

// end closes a scene, as failed if there is an error.
func (s *runScript) end(scene string, ms int, failure string) *runScript {
	status := "completed"
	if failure != "" {
		status = "failed"
	}
	return s.add("scene:end", `"name":%s,"status":%q,"duration":%d,"error":%s,"teamIndex":0,"team":{}`, jsText(scene), status, ms, jsText(failure))
}

// finish ends the run with a summary that claims no failure of its own.
func (s *runScript) finish(scenes int) *runScript {
	return s.add("run:end", `"duration":%d,"summary":{"scenes":%d,"completed":%[2]d,"failed":0,"assertions":{"total":0,"passed":0,"failed":0},"warnings":0,"consoleErrors":0}`,
		s.now-1_800_000_000_000, scenes)
}

// take returns the events written since the last call.
func (s *runScript) take() (events []string) {
	events, s.events = s.events, nil
	return events
}

// expectCommand waits for a stand-in's next command.
func expectCommand(t testing.TB, commands <-chan protocol.Command, want protocol.Command) {
	t.Helper()
	select {
	case got := <-commands:
		if got.RunID = ""; got != want {
			t.Fatalf("the box got %+v, want %+v", got, want)
		}
	case <-testkit.Context(t).Done():
		t.Fatalf("the box never got %+v", want)
	}
}
