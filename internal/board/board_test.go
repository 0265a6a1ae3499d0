package board_test

import (
	"bytes"
	"encoding/json/v2"
	"encoding/xml"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/runstate"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
	"github.com/scenerelay/scenerelay/relay"
)

// fetch asks again while the relay says to, as it does until it has loaded the channels.
func fetch(t testing.TB, url string) (reply testkit.Reply) {
	t.Helper()
	testkit.Eventually(t, url+" is available", func() bool {
		reply = testkit.Call(t, http.MethodGet, url, "")
		return reply.Status != http.StatusServiceUnavailable
	})
	return reply
}

func get[T any](t testing.TB, url string) (answer T) {
	t.Helper()
	reply := fetch(t, url)
	if err := json.Unmarshal([]byte(reply.Body), &answer); err != nil || reply.Status != http.StatusOK {
		t.Fatalf("GET %s: %d %.300s: %v", url, reply.Status, reply.Body, err)
	}
	return answer
}

func coordinated(t testing.TB, secretFile string) *testkit.Relay {
	t.Helper()
	return testkit.StartRelay(t, relay.NodeOptions{SecretFile: secretFile, Coordinator: &relay.CoordinatorOptions{}})
}

func TestARecordOfFormat1Opens(t *testing.T) {
	stored := bytes.TrimSpace(testkit.Must(os.ReadFile("testdata/record-v1.json")))
	r := testkit.Must(board.Open(fanout.Entry{Key: fanout.Key{"c", "r"}, Value: stored}))
	want := runstate.Results{{Key: runstate.KeyOf("shop.spec.md", "a"), Duration: 4, Passed: true}, {Key: runstate.KeyOf("shop.spec.md", "b"), Duration: 4, Failed: true}}
	if r.Status != runstate.Failed || r.Revision != "abc1234" || r.Seq != 9 || !reflect.DeepEqual(r.Results, want) {
		t.Errorf("got %+v", r)
	}
	if again := testkit.Must(r.Encode()); !bytes.Equal(again, stored) {
		t.Errorf("it is written as %s", again)
	}
	if _, err := board.Open(fanout.Entry{Key: fanout.Key{"c", "r"}, Value: []byte(`{"v":2}`)}); err == nil {
		t.Error("a later format was opened")
	}
}

func TestARecordIsBoundedWhateverItsRunHolds(t *testing.T) {
	long := strings.Repeat("\x01", 1000) // six bytes each, in JSON
	s := testkit.NewScript("r", 1).Launch(protocol.Launch{Box: long, Claim: long, Revision: long, File: long, Team: long, Teams: slices.Repeat([]string{long[:300]}, 200)})
	for i := range 10 {
		s.Scene(fmt.Sprint(i, long), 0, false)
	}
	for i := range runstate.MaxResults {
		s.Scene(fmt.Sprint(i), 0, i < runstate.MaxResults-1)
	}
	fold := board.NewFold(1, runstate.NewBrief)
	for _, r := range s.End().Take() {
		fold.Run.Add(r.Payload)
	}
	r := fold.Record()
	if size := len(testkit.Must(r.Encode())); size > 512<<10 || r.Failing != 11 || !r.Unexplained {
		t.Errorf("%d bytes, %d failing, unexplained %t", size, r.Failing, r.Unexplained)
	}
}

func TestReadsShowConfirmedEventsAtOnceWithNoCoordinator(t *testing.T) {
	r := testkit.StartRelay(t, relay.NodeOptions{})
	base, s := r.URL+"/c/a%2Fb", testkit.NewScript("run/1", 2).Launch(protocol.Launch{Teams: []string{"english"}})
	for _, step := range []struct {
		play func()
		want string
	}{
		{func() { s.Pass("a") }, "running 50 0"},
		{func() { s.Pause() }, "paused 50 0"},
		{func() { s.Fail("b").End() }, "failed 100 1"},
	} {
		step.play()
		testkit.Store(t, r.Hub, "a/b", s.Take())
		for _, run := range []board.Run{get[board.Page](t, base+"/runs").Runs[0], get[board.Report](t, base+"/runs/run%2F1").Run} {
			if got := fmt.Sprint(run.Status, " ", run.Pct, " ", run.Failing); got != step.want || run.MTime == 0 {
				t.Errorf("got %s, want %s", got, step.want)
			}
		}
	}
	for route, want := range map[string]string{
		base + "/teams":           `{"teams":[{"name":"english"}]}`,
		r.URL + "/c/unused/teams": `{"teams":[]}`,
		r.URL + "/c/unused/runs":  `{"runs":[]}`,
		base + "/runs/2":          `{"ok":false,"error":"no such run"}`,
	} {
		if got := fetch(t, route).Body; got != want {
			t.Errorf("%s is %s, want %s", route, got, want)
		}
	}
	testkit.Eventually(t, "the tiles are marked stale", func() bool { return fetch(t, r.URL+"/api/channels").Body == `{"channels":[],"stale":true}` })
	for _, query := range []string{"limit=0", "limit=x", "after=x"} {
		if reply := testkit.Call(t, http.MethodGet, base+"/runs?"+query, ""); reply.Status != http.StatusBadRequest {
			t.Errorf("%s: %d %s", query, reply.Status, reply.Body)
		}
	}
}

func TestAListThatTheStoreNeverAnswersIsRefusedAndNotLeftHanging(t *testing.T) {
	t.Parallel()
	var mute atomic.Bool
	link := testkit.LossyLink(t, testkit.NATS(t).URL(), func(_ string, body []byte) bool {
		return mute.Load() && bytes.Contains(body, []byte(`"subjects":{`))
	})
	r := testkit.StartRelay(t, relay.NodeOptions{Hub: testkit.Hub(t, fanout.Options{URL: link})})
	testkit.Store(t, r.Hub, "c", testkit.NewScript("r", 1).Take())
	url := r.URL + "/c/c/runs"
	expectListed := func() {
		t.Helper()
		if runs := get[board.Page](t, url).Runs; len(runs) != 1 {
			t.Fatalf("the runs are %+v", runs)
		}
	}
	expectListed()
	mute.Store(true)
	if reply := testkit.Call(t, http.MethodGet, url, ""); reply.Status != http.StatusServiceUnavailable {
		t.Fatalf("with no answer from the store: %d %s", reply.Status, reply.Body)
	}
	mute.Store(false)
	expectListed()
}

func TestARunThatIsSentAgainWithNoCoordinatorLosesItsOldVerdict(t *testing.T) {
	first := coordinated(t, "")
	testkit.Store(t, first.Hub, "c", testkit.NewScript("r", 1).Pass("a").End().Take())
	testkit.Eventually(t, "the tile shows", func() bool { return len(get[channelPage](t, first.URL+"/api/channels").Channels) == 1 })
	first.Node.Close()
	r := testkit.StartRelay(t, relay.NodeOptions{Hub: first.Hub})
	testkit.Must(0, r.Hub.DeleteRun(testkit.Context(t), "c", "r"))
	testkit.Store(t, r.Hub, "c", testkit.NewScript("r", 1).Fail("a").End().Take())
	testkit.Eventually(t, "the list has the new verdict", func() bool { return get[board.Page](t, r.URL+"/c/c/runs").Runs[0].Status == runstate.Failed })
}

func TestAReportOfTimesThatOverflowIsStillJSON(t *testing.T) {
	r, at := testkit.StartRelay(t, relay.NodeOptions{}), protocol.Header{Timestamp: -1.7e308, RunID: "r"}
	testkit.Store(t, r.Hub, "c", testkit.NewScript("r", 1).Add(protocol.ActionEnd{Header: at, Duration: 1.7e308}).
		Add(protocol.SceneEnd{Header: at, Name: "a", Status: "failed", Duration: 1.7e308}).End().Take())
	if report := get[board.Report](t, r.URL+"/c/c/runs/r"); len(report.Scenes) != 1 || len(report.Outside.Timeline) != 1 {
		t.Errorf("got %+v", report)
	}
}

func TestAReportHasTheStockShape(t *testing.T) {
	r := testkit.StartRelay(t, relay.NodeOptions{})
	testkit.Store(t, r.Hub, "c", testkit.Recorded("plain.batches.jsonl"))
	report := get[map[string]any](t, r.URL+"/c/c/runs/1798893815921")
	scene := report["scenes"].([]any)[5].(map[string]any)
	timeline := scene["timeline"].([]any)
	for fields, object := range map[string]any{
		"scenes completed failed assertions warnings consoleErrors": report["summary"],
		"name file status duration error team teamIndex actors":     scene,
		"result description actor timestamp":                        scene["assertions"].([]any)[0],
		"actor action target duration error":                        timeline[len(timeline)-1],
	} {
		for field := range strings.FieldsSeq(fields) {
			if object.(map[string]any)[field] == nil {
				t.Errorf("%v lacks %s", object, field)
			}
		}
	}
}

func TestRunsComeInPagesNewestFirstByArrival(t *testing.T) {
	r := coordinated(t, "")
	for _, id := range []string{"5", "9", "1", "7", "3"} {
		testkit.Store(t, r.Hub, "c", testkit.NewScript(id, 0).End().Take())
	}
	var got []string
	for query := ""; ; {
		page := get[board.Page](t, r.URL+"/c/c/runs?limit=2"+query)
		for _, run := range page.Runs {
			got = append(got, run.ID)
		}
		if query = fmt.Sprint("&after=", page.Next); page.Next == 0 {
			break
		}
	}
	if want := []string{"3", "7", "1", "9", "5"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFlakyIsAFailureAndAPassOnOneRevision(t *testing.T) {
	r := coordinated(t, "")
	const sha = "0123456789abcdef0123456789abcdef01234567"
	on := func(id, revision string) *testkit.Script {
		return testkit.NewScript(id, 2).Launch(protocol.Launch{Revision: revision})
	}
	for _, s := range []*testkit.Script{on("older commit", "aaaaaaa").Fail("a").Pass("b"), on("unknown", "").Fail("a").Fail("b"),
		on("retried", "").Fail("a").Pass("a"), on("failed", sha).Pass("a").Fail("b"), on("passed", sha[:7]).Pass("a", "b")} {
		testkit.Store(t, r.Hub, "c", s.End().Take())
	}
	got := map[string]int{}
	for _, run := range get[board.Page](t, r.URL+"/c/c/runs").Runs {
		got[run.ID] = run.Flaky
	}
	if want := map[string]int{"older commit": 0, "unknown": 0, "retried": 1, "failed": 1, "passed": 1}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if scenes := get[board.Report](t, r.URL+"/c/c/runs/passed").Scenes; scenes[0].Flaky || !scenes[1].Flaky {
		t.Errorf("got %+v", scenes)
	}
}

func TestJUnitIsValidAndNeverGreenWithoutAPass(t *testing.T) {
	r := testkit.StartRelay(t, relay.NodeOptions{})
	nasty := testkit.NewScript("nasty", 1)
	nasty.Add(protocol.SceneEnd{Header: nasty.Next(), Name: "<a> & \x00\uFFFE", Status: "failed", Duration: 1e300, Error: "\x1b[31mred\x1b[0m ]]> \x07\nline two"})
	stray := testkit.NewScript("stray", 1).Pass("a")
	stray.Add(protocol.Assertion{Header: stray.Next(), Description: "between scenes"})
	for name, c := range map[string]struct {
		events       []protocol.Record
		counts, text string
	}{
		"plain":   {testkit.Recorded("plain.batches.jsonl"), "10 3 0", "total is never < 0 ¢"},
		"sigterm": {testkit.Recorded("sigterm.batches.jsonl"), "10 8 0", "browser has been closed"},
		"team":    {testkit.Recorded("team.batches.jsonl"), "2 0 0", ""},
		"stopped": {testkit.Recorded("stale-stop.batches.jsonl"), "1 0 1", "cancelled"},
		"running": {testkit.Recorded("sigkill.batches.jsonl"), "4 0 1", "running"},
		"nasty":   {nasty.End().Take(), "1 1 0", "red ]]> \uFFFD\nline two"},
		"stray":   {stray.End().Take(), "2 1 0", "between scenes"},
	} {
		testkit.Store(t, r.Hub, name, c.events)
		body := fetch(t, r.URL+"/c/"+name+"/runs/"+c.events[0].RunID+"/junit.xml").Body
		var parsed struct {
			Tests    int      `xml:"tests,attr"`
			Failures int      `xml:"failures,attr"`
			Errors   int      `xml:"errors,attr"`
			Failure  []string `xml:"testsuite>testcase>failure"`
			Error    []string `xml:"testsuite>testcase>error"`
		}
		err := xml.Unmarshal([]byte(body), &parsed)
		text := strings.Join(append(parsed.Failure, parsed.Error...), "\n")
		if err != nil || fmt.Sprint(parsed.Tests, parsed.Failures, parsed.Errors) != c.counts || !strings.Contains(text, c.text) || strings.Contains(text, "[2m") {
			t.Errorf("%s: %v in %.2000s", name, err, body)
		}
	}
}
