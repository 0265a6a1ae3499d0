package dashboard_test

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/dashboard"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

// startServer starts a server with no coordinator, which it must not need.
func startServer(t *testing.T, openBytes int64) (*dashboard.Server, *fanout.Hub) {
	hub := testkit.Hub(t, fanout.Options{})
	b := board.New(hub, testkit.Quiet)
	var running sync.WaitGroup
	running.Go(func() { b.Run(t.Context()) })
	server := dashboard.NewServer(hub, b, openBytes)
	t.Cleanup(func() { server.Wait(); running.Wait() })
	return server, hub
}

type object = map[string]any

// A page does with frames what the real one does. It reads only when asked to.
type page struct {
	t      *testing.T
	tab    *dashboard.Tab
	close  context.CancelFunc
	frames chan []byte

	raw    [][]byte
	heads  map[string]object
	tables map[string][]object
}

func openPage(t *testing.T, s *dashboard.Server, run string, scene int) *page {
	ctx, cancel := context.WithCancel(t.Context())
	p := &page{t: t, close: cancel, frames: make(chan []byte), heads: map[string]object{}, tables: map[string][]object{}}
	p.tab = s.Open(ctx, "pr", "someone", func(frame []byte) error {
		select {
		case p.frames <- frame:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	p.ask(run, scene)
	return p
}

func (p *page) ask(run string, scene int) {
	if err := p.tab.Ask(fmt.Appendf(nil, `{"kind":"open","run":%q,"scene":%d}`, run, scene)); err != nil {
		p.t.Fatal(err)
	}
}

func (p *page) apply(raw []byte) {
	var frame object
	if err := json.Unmarshal(raw, &frame); err != nil {
		p.t.Fatalf("%v in %.200s", err, raw)
	}
	p.raw = append(p.raw, raw)
	if frame["kind"] != "rows" {
		p.heads[frame["kind"].(string)] = frame
		return
	}
	table := make([]object, int(frame["total"].(float64)))
	copy(table, p.tables[frame["table"].(string)])
	for _, row := range frame["rows"].([]any) {
		table[int(row.(object)["i"].(float64))] = row.(object)
	}
	p.tables[frame["table"].(string)] = table
}

func (p *page) until(what string, holds func() bool) {
	p.t.Helper()
	for patience := testkit.Context(p.t); !holds(); {
		select {
		case raw := <-p.frames:
			p.apply(raw)
		case <-patience.Done():
			p.t.Fatalf("gave up waiting until %s; the run is %v", what, p.heads["run"])
		}
	}
}

// whole reports whether the page has a run with a status, and every row of its scenes and of the open one.
func (p *page) whole(status string) bool {
	have := func(tables ...string) (n float64) {
		for _, name := range tables {
			for _, row := range p.tables[name] {
				if row != nil {
					n++
				}
			}
		}
		return n
	}
	run := p.heads["run"]
	return run["status"] == status && have("scenes")-1 == run["scenes"] && len(p.tables) == 4 &&
		have("actions", "assertions", "warnings") == p.heads["scene"]["steps"]
}

func (p *page) problem() any {
	problem, _ := p.heads["run"]["problem"].(object)
	return problem["reason"]
}

func store(t *testing.T, hub *fanout.Hub, events ...string) {
	var records []protocol.Record
	for _, event := range events {
		records = append(records, testkit.Must(protocol.NewRecord([]byte(event), protocol.NoSeq)))
	}
	testkit.Store(t, hub, "pr", records)
}

func TestVerdictsAreTheFolds(t *testing.T) {
	server, hub := startServer(t, dashboard.DefaultOpenBytes)
	records := testkit.Recorded("plain.batches.jsonl")
	testkit.Store(t, hub, "pr", records)
	p := openPage(t, server, records[0].RunID, 4)
	p.until("the run has come", func() bool { return p.whole("failed") })
	var failing []any
	for _, scene := range p.tables["scenes"] {
		if scene["status"] == "failed" {
			failing = append(failing, scene["i"])
		}
	}
	run, scene := p.heads["run"], p.heads["scene"]
	if got, want := fmt.Sprint(failing, run["suggested"], run["failing"], scene["reported"], scene["failedSteps"]), "[4 6 10] 4 3completed1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// randomRun has scenes that overlap, actions that end late or never, and rows large enough to need many frames.
func randomRun(random *rand.Rand, n int) []string {
	events := []string{testkit.Event("r", 0)}
	for i := range n {
		scene, actor := random.IntN(3), random.IntN(4)
		fields := []string{
			fmt.Sprintf(`"type":"assertion","description":"%s","result":%t`, strings.Repeat("x", random.IntN(4000)), random.IntN(9) > 0),
			`"type":"warning","selector":"s","message":"m"`,
			`"type":"action:start","action":"click"`,
			fmt.Sprintf(`"type":"action:end","action":"click","duration":3,"error":%q`, []string{"", "broke"}[random.IntN(2)]),
		}[random.IntN(4)]
		if i < 3 {
			fields = fmt.Sprintf(`"type":"scene:start","name":"s%d","file":"f","actors":[],"teamIndex":0,"team":{}`, i)
		}
		events = append(events, fmt.Sprintf(`{%s,"timestamp":%d,"runId":"r","scene":"s%d","actor":"a%d"}`, fields, 1000+i, scene, actor))
	}
	return append(events, `{"type":"relay:exit","timestamp":9000,"runId":"r","status":1}`)
}

func TestATabOfAnySpeedEndsWithWhatANewOneGets(t *testing.T) {
	server, hub := startServer(t, dashboard.DefaultOpenBytes)
	random := rand.New(rand.NewPCG(1, 2))
	keen, slow, stalled, restless := openPage(t, server, "r", 1), openPage(t, server, "r", 1), openPage(t, server, "r", 1), openPage(t, server, "r", 2)
	for batch := range slices.Chunk(randomRun(random, 3000), 400) {
		before := keen.heads["run"]["last"]
		store(t, hub, batch...)
		keen.until("more has come", func() bool { return keen.heads["run"]["last"] != before })
		restless.ask([]string{"r", "r", "other"}[random.IntN(3)], random.IntN(4))
		for _, p := range []*page{slow, restless, restless} {
			select {
			case raw := <-p.frames:
				p.apply(raw)
			default:
			}
		}
	}
	restless.ask("r", 1)
	keen.until("the run has ended", func() bool { return keen.whole("abandoned") })
	fresh := openPage(t, server, "r", 1)
	fresh.until("the run has come", func() bool { return fresh.whole("abandoned") })
	for i, p := range []*page{keen, slow, stalled, restless} {
		p.until(fmt.Sprint("page ", i, " equals a new one"), func() bool {
			return reflect.DeepEqual(p.tables, fresh.tables) && reflect.DeepEqual(p.heads["run"], fresh.heads["run"])
		})
	}
}

func TestTabsShareFramesAndFailuresComeFirst(t *testing.T) {
	server, hub := startServer(t, dashboard.DefaultOpenBytes)
	events := append(testkit.Payloads(testkit.Run("r", 0, 5000)), strings.Replace(testkit.Event("r", 5000), "true", "false", 1))
	store(t, hub, events...)
	firstPage := func() []byte {
		p := openPage(t, server, "r", 0)
		p.until("assertions have come", func() bool { return p.tables["assertions"] != nil })
		if rows := p.tables["assertions"]; rows[4999]["result"] != false || rows[4998] != nil {
			t.Fatalf("the first frame has %v and %v, want only the failure", rows[4998], rows[4999])
		}
		return p.raw[len(p.raw)-1]
	}
	// A refresh of the room may come between two tabs, but not between every two.
	for tries, last := 0, firstPage(); ; tries++ {
		next := firstPage()
		if &next[0] == &last[0] {
			break
		} else if last = next; tries == 20 {
			t.Fatal("tabs at one place get an encoding each")
		}
	}
}

func TestOpenRunsAreBoundedAndLetGo(t *testing.T) {
	size := len(strings.Join(testkit.Payloads(testkit.Run("a", 0, 1000)), "\n"))
	server, hub := startServer(t, int64(3*size)) // a channel has room for one and a half
	for _, run := range []string{"a", "b", "c"} {
		testkit.Store(t, hub, "pr", testkit.Run(run, 0, 1000))
	}
	first, second := openPage(t, server, "a", 0), openPage(t, server, "a", 0)
	for _, p := range []*page{first, second} {
		p.until("one run is open twice", func() bool { return p.whole("running") })
	}
	third := openPage(t, server, "b", 0)
	third.until("another is refused", func() bool { return third.problem() == "too_large" })

	if err := hub.DeleteRun(testkit.Context(t), "pr", "a"); err != nil {
		t.Fatal(err)
	}
	first.until("the run has gone", func() bool { return first.problem() == "not_found" && len(first.heads["channel"]["runs"].([]any)) == 2 })
	first.ask("c", 0)
	first.until("its room is free", func() bool { return first.whole("running") && first.heads["run"]["id"] == "c" })

	for _, p := range []*page{first, second, third} {
		p.close()
	}
	server.Wait()
	last := openPage(t, server, "b", 0)
	last.until("closed tabs hold nothing", func() bool { return last.whole("running") })
}

func TestARunThatIsDeletedAndSentAgainStartsOver(t *testing.T) {
	server, hub := startServer(t, dashboard.DefaultOpenBytes)
	testkit.Store(t, hub, "pr", testkit.Run("r", 0, 50))
	p := openPage(t, server, "r", 0)
	p.until("the run has come", func() bool { return p.whole("running") })
	if err := hub.DeleteRun(testkit.Context(t), "pr", "r"); err != nil {
		t.Fatal(err)
	}
	store(t, hub, testkit.Event("r", 0), testkit.Event("r", 77))
	p.until("only the new run shows", func() bool {
		return len(p.tables["assertions"]) == 1 && p.tables["assertions"][0]["description"] == "check 77"
	})
}

func TestTimesThatOverflowAreStillJSON(t *testing.T) {
	server, hub := startServer(t, dashboard.DefaultOpenBytes)
	store(t, hub, `{"type":"action:end","timestamp":-1.7e308,"runId":"r","actor":"a","action":"b","duration":1.7e308}`)
	p := openPage(t, server, "r", 0)
	p.until("the action has come", func() bool { return p.whole("running") })
	if err := p.tab.Ask([]byte(`{"kind":"open","scene":"one"}`)); err == nil {
		t.Error("a bad request was taken")
	}
}
